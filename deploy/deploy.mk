# Installing and packaging. Included by the Makefile.

DEB_MAINTAINER ?= gctrace <root@localhost>
DYGRAPHS_LICENCE ?= /usr/share/doc/libjs-dygraphs/copyright
DEB_ARCH = $(shell dpkg --print-architecture)
DEB_ROOT = $(BUILD)/deb/debian/gctrace
at = $(DESTDIR)$(PREFIX)/$(1)
# $(call filled,TEMPLATE,FILE) installs a template with its @WORDS@ filled in.
filled = mkdir -p $(dir $(2)) && sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@API_LIBS@|$(API_LIBS)|; \
	s|@SANITIZE_LIBS@|$(SANITIZE_LIBS)|' \
	$(1) > $(2) && chmod 644 $(2)

INSTALLED := bin/gctrace include/gctrace.h lib/gctrace lib/libgctrace.a lib/libgctrace.so lib/$(SONAME) \
	lib/pkgconfig/gctrace.pc lib/systemd/system/gctrace.service share/bash-completion/completions/gctrace \
	share/doc/gctrace share/gctrace share/man/man1/gctrace.1

.PHONY: install uninstall deb
install: all
	$(call say,INSTALL,$(DESTDIR)$(PREFIX))
	$(Q)install -D -m 755 $(BUILD)/gctrace $(call at,bin/gctrace)
	$(Q)install -D -m 755 -t $(call at,lib/gctrace) $(BUILD)/libgctrace-probe.so
	$(Q)install -m 644 -t $(call at,lib) $(BUILD)/$(SONAME) $(BUILD)/libgctrace.a
	$(Q)ln -sf $(SONAME) $(call at,lib/libgctrace.so)
	$(Q)install -D -m 644 -t $(call at,include) include/gctrace.h
	$(Q)$(call filled,deploy/gctrace.pc.in,$(call at,lib/pkgconfig/gctrace.pc))
	$(Q)$(call filled,deploy/gctrace.service.in,$(call at,lib/systemd/system/gctrace.service))
	$(Q)$(call filled,deploy/gctrace.1.in,$(call at,share/man/man1/gctrace.1))
	$(Q)install -D -m 644 deploy/completion.bash $(call at,share/bash-completion/completions/gctrace)
	$(Q)install -D -m 755 -t $(call at,share/gctrace/bpftrace) bpf/bpftrace/*.bt
	$(Q)install -m 644 -t $(call at,share/gctrace) $(addprefix deploy/,alerts.yaml daemonset.yaml dashboard.json)
	$(Q)install -D -m 644 -t $(call at,share/doc/gctrace) README.md LICENSE
	$(Q)[ ! -f $(DYGRAPHS_LICENCE) ] || install -m 644 $(DYGRAPHS_LICENCE) $(call at,share/doc/gctrace/LICENSE.dygraphs)
	$(Q)install -D -m 644 -t $(call at,share/doc/gctrace/docs) docs/*.*
	$(Q)install -D -m 644 -t $(call at,share/doc/gctrace/examples) examples/*.c
	$(Q)ln -sfn ../../gctrace $(call at,share/doc/gctrace/deploy) && ln -sfn ../../../include $(call at,share/doc/gctrace/include)
	$(Q)[ -n "$(DESTDIR)" ] || [ -n "$(SUDO)" ] || ldconfig

uninstall:
	$(Q)rm -rf $(addprefix $(call at,),$(INSTALLED))

# dpkg's tools expect to find the package's tree and its control file under debian/.
deb: all
	$(Q)rm -rf $(BUILD)/deb
	$(Q)$(MAKE) install DESTDIR=$(abspath $(DEB_ROOT)) PREFIX=/usr
	$(call say,DEB,$(BUILD)/gctrace_$(VERSION)_$(DEB_ARCH).deb)
	$(Q)install -D -m 755 -t $(DEB_ROOT)/DEBIAN $(addprefix deploy/debian/,postinst prerm postrm)
	$(Q)install -m 644 -t $(DEB_ROOT)/DEBIAN $(addprefix deploy/debian/,shlibs triggers)
	$(Q)sed 's|@MAINTAINER@|$(DEB_MAINTAINER)|' deploy/debian/control > $(BUILD)/deb/debian/control
	$(Q)printf 'gctrace (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' $(VERSION) \
		'$(DEB_MAINTAINER)' "$$(date -R)" > $(BUILD)/deb/debian/changelog
	$(Q)cd $(DEB_ROOT) && cp usr/share/doc/gctrace/LICENSE usr/share/doc/gctrace/copyright && mkdir lib && \
		mv usr/lib/systemd lib && gzip -9n usr/share/man/man1/gctrace.1 && \
		gzip -9nc ../changelog > usr/share/doc/gctrace/changelog.gz && \
		strip --strip-unneeded usr/bin/gctrace usr/lib/$(SONAME) usr/lib/gctrace/*.so && strip -g usr/lib/*.a && \
		chmod -R u=rwX,go=rX .
	$(Q)cd $(BUILD)/deb && dpkg-shlibdeps debian/gctrace/usr/bin/gctrace && dpkg-gencontrol -Pdebian/gctrace
	$(Q)dpkg-deb --root-owner-group --build $(DEB_ROOT) $(BUILD) > /dev/null
