/* What each of a contract's lanes sums, as `sums` [contracts, CONTRACT_LANES, width]. A thread is a lane. */

DEVICE void run(const Args &args)
{
    constexpr path_rules rules = RULES;
    constexpr payoff_request request = REQUEST;
    index_t row = global_thread() / CONTRACT_LANES;
    numbers sums[sums_type::width] = {};
    sum_contract_lane(rules, request, payoff_terms_of(rules, args.contracts.data + row * CONTRACT_SIZE),
                      args.clock.data, row, global_thread() % CONTRACT_LANES, sums);
    for (int i = 0; i < sums_type::width; i++) write_one(args.sums, global_thread(), i, (float)sums[i]);
}
