"""Stand-ins for Raspberry Pi OS images, with the real ones' layout and the files that matter here."""

import subprocess
from pathlib import Path

FIRST_SECTOR = 16384
OFFSET = FIRST_SECTOR * 512
CMDLINE = "console=serial0,115200 console=tty1 root=PARTUUID=0a1b2c3d-02 rootfstype=ext4 fsck.repair=yes rootwait"
COMMON = {"config.txt": "arm_64bit=1\n\n[cm4]\notg_mode=1\n", "kernel8.img": "kernel", "initramfs8": "initramfs"}
BOOT_FILES = {
    "trixie": {
        **COMMON,
        "cmdline.txt": f"{CMDLINE} resize\n",
        "user-data": "#cloud-config\n# nothing but comments\n",
        "meta-data": "dsmode: local\n",
    },
    "bookworm": {**COMMON, "cmdline.txt": f"{CMDLINE} quiet init=/usr/lib/raspberrypi-sys-mods/firstboot\n"},
}


def stock_partition(folder, release):
    folder.mkdir(parents=True)
    for name, text in BOOT_FILES[release].items():
        (folder / name).write_text(text)
    return folder


def stock_image(program, path, release, boot_mib):
    sectors = boot_mib << 11
    with path.open("wb") as image:
        image.seek(OFFSET + sectors * 512)
        image.write(b"root file system" * (1 << 16))
    table = f"label: dos\nstart={FIRST_SECTOR},size={sectors},type=c\nstart={FIRST_SECTOR + sectors},type=83\n"
    subprocess.run([program("sfdisk"), "-q", path], input=table, text=True, check=True)
    fat32 = ["-F", "32", "-s", "4" if boot_mib > 256 else "1", "-n", "bootfs", "--offset", str(FIRST_SECTOR)]
    subprocess.run([program("mkfs.vfat"), *fat32, path, str(sectors // 2)], check=True, capture_output=True)
    files = stock_partition(path.with_suffix(".files"), release).iterdir()
    subprocess.run([program("mcopy"), "-i", f"{path}@@{OFFSET}", *files, "::"], check=True)
    return path


def checked_boot_files(program, image, folder):
    """Copies the image's boot partition out, once fsck.vfat has passed it."""
    alone = Path(f"{image}.boot")
    subprocess.run(["dd", f"if={image}", f"of={alone}", "bs=1M", f"skip={OFFSET >> 20}", "conv=sparse"], check=True)
    subprocess.run([program("fsck.vfat"), "-n", alone], check=True)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run([program("mcopy"), "-s", "-i", alone, "::*", folder], check=True)
    alone.unlink()
    return folder
