// Entries written in assembly, so that what follows the endbr64 is known to the instruction. All
// have a push nearby, which would be a cheaper place to trap. Only the first may use it.

#include "fixture.h"

#define FUNCTION(name, body)                                                \
    void name(long n, long *cell);                                          \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function\n" \
            #name ": .cfi_startproc; endbr64\n" body "; ret; .cfi_endproc\n"     \
            ".size " #name ", . - " #name "; .popsection")

#define PUSH_POP "push %rbx; .cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8"

FUNCTION(straight, PUSH_POP);
FUNCTION(branch_target, "1: " PUSH_POP "; dec %rdi; jnz 1b");
FUNCTION(stores, "mov %rdi, (%rsi); " PUSH_POP);
FUNCTION(may_fault, "mov (%rsi), %rax; " PUSH_POP);
FUNCTION(clobbers, "xor %edi, %edi; " PUSH_POP);
FUNCTION(computed_jump, "mov %rdi, %rcx; 1: " PUSH_POP "; lea 1b(%rip), %rax; lea 2f(%rip), %rdx\n"
                        "dec %rcx; cmovz %rdx, %rax; notrack jmp *%rax; 2: nop");

// Under a single step, the first is a hit for each byte and the second kills the program.
FUNCTION(repeats, "mov %rdi, %rdx; mov %rdi, %rcx; mov %rsi, %rdi; rep stosb; mov %rdx, %rdi");
FUNCTION(saves_flags, "pushf; .cfi_adjust_cfa_offset 8; popf; .cfi_adjust_cfa_offset -8; nop");

// The kernel refuses the prefixes of this `nop`.
FUNCTION(padded, ".byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0");

int main(void) {
    long cell;
    straight(3, &cell);
    branch_target(3, &cell);
    stores(3, &cell);
    may_fault(3, &cell);
    clobbers(3, &cell);
    computed_jump(3, &cell);
    repeats(3, &cell);
    saves_flags(3, &cell);
}
