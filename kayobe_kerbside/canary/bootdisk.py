"""The canary's whole disk: a boot sector that greets, and then echoes keys."""

GREETING = b"\r\n  Kerbside canary: this screen came through the front door.\r\n\r\n  > "

_CODE = bytes.fromhex(
    "31c0"  # 00        xor ax, ax
    "8ed8"  # 02        mov ds, ax
    "b003"  # 04        mov al, 3         ; text mode, which clears the screen
    "cd10"  # 06        int 10h
    "be1f7c"  # 08      mov si, greeting
    "ac"  # 0b  next:   lodsb
    "84c0"  # 0c        test al, al
    "7505"  # 0e        jnz show
    "4e"  # 10          dec si            ; stay at the greeting's end
    "30e4"  # 11        xor ah, ah
    "cd16"  # 13        int 16h           ; wait for a key
    "b40e"  # 15 show:  mov ah, 0eh
    "bb0700"  # 17      mov bx, 7
    "cd10"  # 1a        int 10h
    "ebed"  # 1c        jmp next
    "90"  # 1e          nop
)
# Glance refuses a boot sector with no partition in it: bootable, Linux, sectors 1 to 2047.
_PARTITION = bytes.fromhex("80 000200 83 202000 01000000 ff070000")


def image() -> bytes:
    sector = ((_CODE + GREETING).ljust(446, b"\0") + _PARTITION).ljust(510, b"\0") + b"\x55\xaa"
    return sector.ljust(1 << 20, b"\0")
