/* macOS stores é as e and an accent, and most other systems as one character. Both must name the same series. This is
 * Unicode's canonical composition for Latin, modern Greek, Cyrillic, kana and Hangul, with accents in their usual
 * order. */
#include <string.h>
#include <uchar.h>

#include "cells.h"

/* For each accent, pairs of a letter and what it becomes. */
static const struct {
    uint32_t accent;
    const char16_t *pairs;
} compositions[] = {
    {0x0300, u"AÀEÈIÌOÒUÙaàeèiìoòuùÜǛüǜNǸnǹЕЀИЍеѐиѝĒḔēḕŌṐōṑWẀwẁ"
             u"ÂẦâầĂẰăằÊỀêềÔỒôồƠỜơờƯỪưừYỲyỳ"},
    {0x0301, u"AÁEÉIÍOÓUÚYÝaáeéiíoóuúyýCĆcćLĹlĺNŃnńRŔrŕSŚsśZŹzź"
             u"ÜǗüǘGǴgǵÅǺåǻÆǼæǽØǾøǿΑΆΕΈΗΉΙΊΟΌΥΎΩΏϊΐαάεέηήιίϋΰοό"
             u"υύωώϒϓГЃКЌгѓкќÇḈçḉĒḖēḗÏḮïḯKḰkḱMḾmḿÕṌõṍŌṒōṓPṔpṕŨṸ"
             u"ũṹWẂwẃÂẤâấĂẮăắÊẾêếÔỐôốƠỚơớƯỨưứ"},
    {0x0302, u"AÂEÊIÎOÔUÛaâeêiîoôuûCĈcĉGĜgĝHĤhĥJĴjĵSŜsŝWŴwŵYŶyŷ"
             u"ZẐzẑẠẬạậẸỆẹệỌỘọộ"},
    {0x0303, u"AÃNÑOÕaãnñoõIĨiĩUŨuũVṼvṽÂẪâẫĂẴăẵEẼeẽÊỄêễÔỖôỗƠỠơỡ"
             u"ƯỮưữYỸyỹ"},
    {0x0304, u"AĀaāEĒeēIĪiīOŌoōUŪuūÜǕüǖÄǞäǟȦǠȧǡÆǢæǣǪǬǫǭÖȪöȫÕȬõȭ"
             u"ȮȰȯȱYȲyȳИӢиӣУӮуӯGḠgḡḶḸḷḹṚṜṛṝ"},
    {0x0306, u"AĂaăEĔeĕGĞgğIĬiĭOŎoŏUŬuŭУЎИЙийуўЖӁжӂАӐаӑЕӖеӗȨḜȩḝ"
             u"ẠẶạặ"},
    {0x0307, u"CĊcċEĖeėGĠgġIİZŻzżAȦaȧOȮoȯBḂbḃDḊdḋFḞfḟHḢhḣMṀmṁNṄ"
             u"nṅPṖpṗRṘrṙSṠsṡŚṤśṥŠṦšṧṢṨṣṩTṪtṫWẆwẇXẊxẋYẎyẏſẛ"},
    {0x0308, u"AÄEËIÏOÖUÜaäeëiïoöuüyÿYŸΙΪΥΫιϊυϋϒϔЕЁІЇеёіїАӒаӓӘӚ"
             u"әӛЖӜжӝЗӞзӟИӤиӥОӦоӧӨӪөӫЭӬэӭУӰуӱЧӴчӵЫӸыӹHḦhḧÕṎõṏŪṺ"
             u"ūṻWẄwẅXẌxẍtẗ"},
    {0x0309, u"AẢaảÂẨâẩĂẲăẳEẺeẻÊỂêểIỈiỉOỎoỏÔỔôổƠỞơởUỦuủƯỬưửYỶyỷ"},
    {0x030A, u"AÅaåUŮuůwẘyẙ"},
    {0x030B, u"OŐoőUŰuűУӲуӳ"},
    {0x030C, u"CČcčDĎdďEĚeěLĽlľNŇnňRŘrřSŠsšTŤtťZŽzžAǍaǎIǏiǐOǑoǒ"
             u"UǓuǔÜǙüǚGǦgǧKǨkǩƷǮʒǯjǰHȞhȟ"},
    {0x030F, u"AȀaȁEȄeȅIȈiȉOȌoȍRȐrȑUȔuȕѴѶѵѷ"},
    {0x0311, u"AȂaȃEȆeȇIȊiȋOȎoȏRȒrȓUȖuȗ"},
    {0x031B, u"OƠoơUƯuư"},
    {0x0323, u"BḄbḅDḌdḍHḤhḥKḲkḳLḶlḷMṂmṃNṆnṇRṚrṛSṢsṣTṬtṭVṾvṿWẈwẉ"
             u"ZẒzẓAẠaạEẸeẹIỊiịOỌoọƠỢơợUỤuụƯỰưựYỴyỵ"},
    {0x0324, u"UṲuṳ"},
    {0x0325, u"AḀaḁ"},
    {0x0326, u"SȘsșTȚtț"},
    {0x0327, u"CÇcçGĢgģKĶkķLĻlļNŅnņRŖrŗSŞsşTŢtţEȨeȩDḐdḑHḨhḩ"},
    {0x0328, u"AĄaąEĘeęIĮiįUŲuųOǪoǫ"},
    {0x032D, u"DḒdḓEḘeḙLḼlḽNṊnṋTṰtṱUṶuṷ"},
    {0x032E, u"HḪhḫ"},
    {0x0330, u"EḚeḛIḬiḭUṴuṵ"},
    {0x0331, u"BḆbḇDḎdḏKḴkḵLḺlḻNṈnṉRṞrṟTṮtṯZẔzẕhẖ"},
    {0x3099, u"かがきぎくぐけげこごさざしじすずせぜそぞただちぢ"
             u"つづてでとどはばひびふぶへべほぼうゔゝゞカガキギ"
             u"クグケゲコゴサザシジスズセゼソゾタダチヂツヅテデ"
             u"トドハバヒビフブヘベホボウヴワヷヰヸヱヹヲヺヽヾ"},
    {0x309A, u"はぱひぴふぷへぺほぽハパヒピフプヘペホポ"},
};

/* A Hangul syllable's number follows from those of its lead, its vowel and its tail. */
static uint32_t compose_hangul(uint32_t first, uint32_t second)
{
    enum { SYLLABLE = 0xAC00, LEAD = 0x1100, VOWEL = 0x1161, TAIL = 0x11A7, LEADS = 19, VOWELS = 21, TAILS = 28 };
    if (first - LEAD < LEADS && second - VOWEL < VOWELS)
        return SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TAILS;
    bool lacks_tail = first - SYLLABLE < LEADS * VOWELS * TAILS && (first - SYLLABLE) % TAILS == 0;
    return lacks_tail && second > TAIL && second < TAIL + TAILS ? first + second - TAIL : 0;
}

/* 0 when the two stay apart. */
static uint32_t compose(uint32_t first, uint32_t second)
{
    if (second < compositions[0].accent) return 0;
    for (int i = 0; i < TFT_COUNT(compositions); i++) {
        if (compositions[i].accent != second) continue;
        for (const char16_t *pair = compositions[i].pairs; *pair; pair += 2) {
            if (pair[0] == first) return pair[1];
        }
    }
    return compose_hangul(first, second);
}

static size_t decode(const char *text, uint32_t *out_character)
{
    unsigned lead = (unsigned char)*text;
    size_t size = lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    *out_character = size == 1 ? lead : lead & (0x7Fu >> size);
    for (size_t i = 1; i < size; i++) *out_character = *out_character << 6 | (text[i] & 0x3F);
    return size;
}

/* For what `compose` yields, which takes two or three bytes. */
static size_t encode(uint32_t character, char *text)
{
    size_t size = character < 0x800 ? 2 : 3;
    for (size_t i = size - 1; i > 0; i--, character >>= 6) text[i] = (char)(0x80 | (character & 0x3F));
    text[0] = (char)((size == 2 ? 0xC0 : 0xE0) | character);
    return size;
}

size_t compose_accents(char *text)
{
    char *out = text;
    char *last = text;
    uint32_t before = 0;
    for (const char *next = text; *next;) {
        uint32_t character = 0;
        size_t size = decode(next, &character);
        uint32_t joined = compose(before, character);
        if (joined) {
            out = last + encode(joined, last);
        } else {
            last = out;
            for (size_t i = 0; i < size; i++) *out++ = next[i];
        }
        before = joined ? joined : character;
        next += size;
    }
    *out = 0;
    return (size_t)(out - text);
}
