# Bundles for Raspberry Pi OS, and the check that a flashed image installs and hears. See docs/provisioning.md.
RELEASES ?= trixie bookworm
BUNDLES ?= dist
PI_CACHE ?= build/pi

PI_TOOLS := $(PI_CACHE)/tools
SANDBOX := $(BIN)/python tests/image/sandbox.py $(PI_TOOLS)/usr/bin/qemu-aarch64
# What the installer relies on Raspberry Pi OS Lite to have. Mosquitto and pip are left out.
STOCK_PACKAGES := python3-venv,systemd,sudo,openssh-server,alsa-utils,tzdata

.PHONY: bundle image-check

bundle: $(VENV)/.dev
	$(BIN)/python -m chirpfix_tools.provisioning.bundling $(RELEASES) --output $(BUNDLES) --cache $(PI_CACHE)

image-check: $(VENV)/.dev bundle $(RELEASES:%=$(PI_CACHE)/root-%)
	RELEASES="$(RELEASES)" BUNDLES="$(BUNDLES)" PI_CACHE="$(PI_CACHE)" \
		$(SANDBOX) --offline $(BIN)/pytest --verbose --basetemp $(PI_CACHE)/check tests/image/check_image.py

# From Trixie, since Bookworm's emulator crashes on onnxruntime and its cloud-init passes misspelt keys.
$(PI_TOOLS):
	rm -rf $@.part && mkdir -p $(@D)
	mmdebstrap --quiet --variant=extract --include=cloud-init,network-manager,qemu-user trixie $@.part
	for folder in bin lib lib64 sbin; do [ -e $@.part/$$folder ] || ln -s usr/$$folder $@.part/$$folder; done
	mkdir -p $@.part/etc/ssl/certs
	cat $@.part/usr/share/ca-certificates/mozilla/*.crt > $@.part/etc/ssl/certs/ca-certificates.crt
	mv $@.part $@

$(PI_CACHE)/root-%: | $(PI_TOOLS) $(VENV)/.dev
	rm -rf $@.part
	$(SANDBOX) mmdebstrap --quiet --mode=root --skip=check/qemu --variant=apt --arch=arm64 \
		--include=$(STOCK_PACKAGES) $* $@.part
	mv $@.part $@
