// The code of `KERNEL` in recorded/pt/made/kernel.rs, to be linked as a vmlinux.

    .text
    .globl _text, __switch_to
    .type _text, @function
_text:
    .byte 0x0f, 0x1f, 0x44, 0, 0
    call __switch_to
    sysretq
    .size _text, . - _text

    .balign 16
    .type __switch_to, @function
__switch_to:
1:  jne 1b
    ret
    .size __switch_to, . - __switch_to

    .section .note.GNU-stack, "", @progbits
