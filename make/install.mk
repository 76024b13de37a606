# The tool carries its kernels and its Python inside, so it needs none of the other files.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

.PHONY: install uninstall

HEADERS := runtime/tgabi.h runtime/tgrt.h export/import/c/tgexport.h
MANUAL := $(DESTDIR)$(DATADIR)/man/man1/tgexport.1
COMPLETION := $(DESTDIR)$(DATADIR)/bash-completion/completions/tgexport
CMAKE := $(LIBDIR)/cmake/tgexport
DOCS := $(DESTDIR)$(DATADIR)/doc/tgexport

# $(1) is a library without its "lib", $(2) what it is for, and $(3) what it needs.
define install_library
install -D -m 644 $(BUILD)/lib$(1).a "$(DESTDIR)$(LIBDIR)/lib$(1).a"
install -m 755 $(BUILD)/lib$(1).so.0 "$(DESTDIR)$(LIBDIR)/lib$(1).so.$(VERSION)"
ln -sf lib$(1).so.$(VERSION) "$(DESTDIR)$(LIBDIR)/lib$(1).so.0"
ln -sf lib$(1).so.0 "$(DESTDIR)$(LIBDIR)/lib$(1).so"
printf '%s\n' 'libdir=$(LIBDIR)' 'includedir=$(INCLUDEDIR)' '' 'Name: $(1)' 'Description: $(2)' \
    'Version: $(VERSION)' 'Cflags: -I"$${includedir}"' 'Libs: -L"$${libdir}" -l$(1)' 'Libs.private: $(3)' | \
    install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/$(1).pc"
endef

$(BUILD)/tgexport.1: share/tgexport.1 $(BUILD)/tgexport
	$(BUILD)/tgexport --help=man | sed '/^\.SH OPTIONS/r /dev/stdin' $< >$@

install: all
	install -D $(BUILD)/tgexport "$(DESTDIR)$(BINDIR)/tgexport"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" $(HEADERS)
	$(call install_library,tgrt,Opens the packages that tgexport makes,$(LOADER_LIBS))
	$(call install_library,tgexport,Records a model for tgexport as a C program runs it,$(TRACER_LIBS))
	sed -e "s|@BINDIR@|$$(realpath -ms --relative-to="$(CMAKE)" "$(BINDIR)")|" \
	    -e "s|@INCLUDEDIR@|$$(realpath -ms --relative-to="$(CMAKE)" "$(INCLUDEDIR)")|" share/tgexport-config.cmake | \
	    install -D -m 644 /dev/stdin "$(DESTDIR)$(CMAKE)/tgexport-config.cmake"
	install -D -m 644 $(BUILD)/tgexport.1 "$(MANUAL)"
	install -D -m 644 share/completion.bash "$(COMPLETION)"
	install -D -m 644 -t "$(DOCS)" LICENSE NOTICE CHANGELOG.md docs/*

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/tgexport" "$(MANUAL)" "$(COMPLETION)" \
	    $(patsubst %,"$(DESTDIR)$(INCLUDEDIR)/%",$(notdir $(HEADERS))) \
	    $(foreach end,a so so.0 so.$(VERSION),$(LIBRARIES:%="$(DESTDIR)$(LIBDIR)/%.$(end)")) \
	    $(LIBRARIES:lib%="$(DESTDIR)$(LIBDIR)/pkgconfig/%.pc")
	rm -rf "$(DOCS)" "$(DESTDIR)$(CMAKE)"
