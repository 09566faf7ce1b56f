# Builds against an installed tftrun: make PREFIX=/where/it/is
PREFIX ?= /usr/local
CFLAGS ?= -O2 -Wall
TFTRUN = $(shell PKG_CONFIG_PATH='$(PREFIX)/share/pkgconfig' pkg-config --cflags --libs tftrun)

my_lloyd.so: $(wildcard *.c *.h)
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden $(filter %.c,$^) -o $@ $(TFTRUN) -lm
