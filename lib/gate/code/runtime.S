/* The code that runs in the target. Here it is only data, which is copied into a gate's file.
 *
 * A function's stub enters it with the stack and the arguments as the function's caller left them,
 * and with
 *
 *     %r10  the size, or for a release the block
 *     %rax  the block to resize, or the pointer to store through
 *     %r11  the code that does what the function did
 *
 * It makes no system call, takes no lock, touches no vector register, and bounds every loop and
 * index. So it is safe whatever its data holds, and whether or not a recorder is listening. */
#include "gate/code/layout.h"

    .section .rodata
    .balign 64
    .globl gate_runtime, gate_runtime_size, gate_entries, gate_traps

#ifdef __x86_64__

#define SETTING(offset) (.Lstart - GATE_RUNTIME + (offset))(%rip)
#define DATA (.Lstart - GATE_RUNTIME + GATE_MANIFEST + MANIFEST_DATA)(%rip)

/* The frame of a call that is wrapped. */
#define SIZE -8(%rbp)
#define POINTER -16(%rbp)
#define ONWARD -24(%rbp)
#define SLOT -32(%rbp)      /* 0 unless this call is the thread's outermost */
#define IS_CHOSEN -40(%rbp)
#define WAS_CHOSEN -48(%rbp) /* the block that is resized */
#define ARGUMENT(n) (-48 - 8 * (n))(%rbp)
#define FRAME_SIZE 80

/* A call further down the stack than this is not inside SLOT_CALL, which a longjmp has left. */
#define DEEPEST_NESTING 65536

.macro open_frame
    push %rbp
    mov %rsp, %rbp
    sub $FRAME_SIZE, %rsp
    mov %r10, SIZE
    mov %rax, POINTER
    mov %r11, ONWARD
    call .Lchoose
.endm

.macro end_call
    mov SLOT, %r11
    test %r11, %r11
    jz 9f
    movq $0, SLOT_CALL(%r11)
9:
.endm

.macro jump_if_other_size label, scratch
    mov %r10, \scratch
    sub SETTING(SETTING_SMALLEST), \scratch
    cmp SETTING(SETTING_SPAN), \scratch
    ja \label
.endm

.macro find_first_slot slot
    mov %fs:0, \slot
    imul .Lgolden(%rip), \slot
    shr $64 - SLOT_BITS, \slot
    shl $SLOT_SHIFT, \slot
    add DATA, \slot
.endm

/* Of the block in %r10. */
.macro find_place place
    mov %r10, \place
    imul .Lgolden(%rip), \place
    shr $64 - TABLE_BITS, \place
    and SETTING(SETTING_MASK), \place
.endm

gate_runtime:
.Lstart:

/* Where nothing is to be done, these two leave no frame behind. */
.Lrelease:
    find_place %rax
    add DATA, %rax
    cmpb $0, DATA_FILTER(%rax)
    jne 1f
    jmp *%r11
1:  call .Lforget
    jne 2f
    call .Ltrap_release
2:  jmp *%r11

    .balign 64
.Lacquire_alone:
    jump_if_other_size 1f, %rax
    find_first_slot %rax
    mov %rcx, -8(%rsp)
    mov %fs:0, %rcx
    xor SLOT_OWNER(%rax), %rcx
    or SLOT_CALL(%rax), %rcx
    jnz 2f
    mov SLOT_COUNTDOWN(%rax), %rcx
    stc
    sbb %r10, %rcx
    jb 2f
    mov %rcx, SLOT_COUNTDOWN(%rax)
    mov -8(%rsp), %rcx
1:  jmp *%r11
2:  mov -8(%rsp), %rcx

.Lacquire:
    open_frame
    call *%r11
    end_call
.Lacquired:
    mov %rax, %r10
.Lreport: /* the block in %r10, and returns %rax */
    cmpq $0, IS_CHOSEN
    je .Lreturn
    test %r10, %r10
    jz .Lreturn
    call .Lremember
    jne .Lreturn
    mov SIZE, %r11
    call .Ltrap_acquire
    leave
.Ltrap_acquired:
    nop
    ret
.Lreturn:
    leave
    ret

.Lstore:
    open_frame
    call *%r11
    end_call
    test %eax, %eax
    jnz .Lreturn
    mov POINTER, %r10
    mov (%r10), %r10
    jmp .Lreport

/* No exception can pass a frame of ours. So operator new is served by malloc, or by memalign if
 * %rax is not 0, whose stub's address lies before %r11. It runs itself only if that fails, or for
 * no bytes, which memalign need not align. */
.Lnew_aligned:
    test %r10, %r10
    jnz .Lnew
    jmp *%r11
.Lnew:
    open_frame
    mov %rdi, ARGUMENT(1)
    mov %rsi, ARGUMENT(2)
    mov %rdx, ARGUMENT(3)
    mov SIZE, %rdi
    cmpq $0, POINTER
    je 1f
    xchg %rdi, %rsi
1:  call *-8(%r11)
    end_call
    test %rax, %rax
    jnz .Lacquired
    mov ARGUMENT(1), %rdi
    mov ARGUMENT(2), %rsi
    mov ARGUMENT(3), %rdx
    mov ONWARD, %r11
    leave
    jmp *%r11

/* The old block's event comes before the call, which may give its address to another thread. */
.Lresize:
    open_frame
    movq $0, WAS_CHOSEN
    mov POINTER, %r10
    find_place %rax
    add DATA, %rax
    cmpb $0, DATA_FILTER(%rax)
    je 1f
    call .Lforget
    jne 1f
    incq WAS_CHOSEN
    mov SIZE, %r11
    call .Ltrap_resize
1:  call *ONWARD
    end_call
    cmpq $0, WAS_CHOSEN
    je .Lacquired
    test %rax, %rax
    jz 3f
    mov $1, %r11d
    cmpq $0, IS_CHOSEN
    je 2f
    mov %rax, %r10
    call .Lremember
    setne %r11b
2:  leave
.Ltrap_resized: /* %r11 is 1 if the new block is not sampled */
    nop
    ret
3:  xor %r11d, %r11d
    cmpq $0, SIZE
    je 2b
    mov POINTER, %r10 /* it failed, so the old block lives on */
    call .Lremember
    jmp 2b

.Lunseen:
    cmpq $0, SETTING(SETTING_UNSEEN)
    jne 1f
    xor %r10d, %r10d
    open_frame
    cmpq $0, SLOT
    setne %al
    or %al, SETTING(SETTING_UNSEEN)
    end_call
    mov ONWARD, %r11
    leave
1:  jmp *%r11

.Ltrap_release:
    nop
    ret
.Ltrap_acquire:
    nop
    ret
.Ltrap_resize:
    nop
    ret

/* Sets SLOT and IS_CHOSEN. A call inside another is never chosen: the outer one has had the block's
 * one chance. Keeps all registers but %rax. */
.Lchoose:
    push %r8
    movq $0, SLOT
    movq $0, IS_CHOSEN
    find_first_slot %r8
    mov %fs:0, %rax
    cmp %rax, SLOT_OWNER(%r8)
    je 1f
    call .Lfind_slot
    jne 3f
1:  mov SLOT_CALL(%r8), %rax
    sub %rbp, %rax
    dec %rax
    cmp $DEEPEST_NESTING, %rax
    jb 3f
    mov %rbp, SLOT_CALL(%r8)
    mov %r8, SLOT
    jump_if_other_size 3f, %rax
    stc
    sbb %r10, SLOT_COUNTDOWN(%r8)
    jae 3f
    incq IS_CHOSEN
    call .Ldraw
3:  pop %r8
    ret

/* Moves %r8 on to the thread's slot, or claims one. Sets ZF if it did either. */
.Lfind_slot:
    push %rcx
    push %rdx
    mov %fs:0, %rdx
    mov $WINDOW, %ecx
1:  mov SLOT_OWNER(%r8), %rax
    cmp %rax, %rdx
    je 4f
    test %rax, %rax
    jnz 2f
    lock cmpxchg %rdx, SLOT_OWNER(%r8)
    je 3f
2:  add $1 << SLOT_SHIFT, %r8
    loop 1b
    orq $1, SETTING(SETTING_DROPPED)
    jmp 4f
3:  mov .Lgolden(%rip), %rax
    lock xadd %rax, SETTING(SETTING_SEED)
    mov %rax, SLOT_RANDOM(%r8)
    call .Ldraw
    xor %eax, %eax
4:  pop %rdx
    pop %rcx
    ret

/* Gives the slot in %r8 a countdown of -ln(U) times the interval, for a uniform U. Such a countdown
 * has no memory, so no rhythm of the program can fall in with it. */
.Ldraw:
    push %rcx
    push %rdx
    push %rsi
    mov .Lstride(%rip), %rax
    add SLOT_RANDOM(%r8), %rax
    mov %rax, SLOT_RANDOM(%r8)
    mov .Lscramble(%rip), %rdx
    xor %rax, %rdx
    mul %rdx
    xor %rdx, %rax
    or $1, %rax
    /* Its logarithm to base 2: the whole part, and then one more bit for each squaring. */
    bsr %rax, %rsi
    mov $63, %ecx
    sub %esi, %ecx
    shl %cl, %rax
    mov $32, %ecx
1:  mul %rax
    mov %rdx, %rax
    add %rax, %rax
    cmovc %rdx, %rax
    adc %rsi, %rsi
    loop 1b
    movabs $64 << 32, %rax
    sub %rsi, %rax
    mulq SETTING(SETTING_SCALE)
    shrd $32 + SCALE_BITS, %rdx, %rax
    mov %rax, SLOT_COUNTDOWN(%r8)
    pop %rsi
    pop %rdx
    pop %rcx
    ret

/* The table has each address inverted, or it would keep a lost block reachable in a scan's eyes.
 * Both of these take the block in %r10, set ZF if they succeed, and keep all registers. */
.macro change_table from, to, change_count
    push %rax
    push %rcx
    push %rdx
    push %rsi
    push %rdi
    push %r8
    mov %r10, %rdx
    not %rdx
    xor %r8d, %r8d
    find_place %rsi
    mov DATA, %rdi
    lea DATA_FILTER(%rdi, %rsi), %rax
    lea DATA_TABLE(%rdi, %rsi, 8), %rdi
    mov %rax, %rsi
    mov $WINDOW, %ecx
1:  cmp \from, (%rdi)
    jne 2f
    mov \from, %rax
    lock cmpxchg \to, (%rdi)
    jne 2f
    lock \change_count (%rsi)
    xor %ecx, %ecx
    jmp 3f
2:  add $8, %rdi
    dec %ecx
    jnz 1b
    inc %ecx
3:  pop %r8
    pop %rdi
    pop %rsi
    pop %rdx
    pop %rcx
    pop %rax
.endm

.Lforget:
    change_table %rdx, %r8, decb
    ret

.Lremember:
    change_table %r8, %rdx, incb
    je 4f
    orq $1, SETTING(SETTING_DROPPED)
4:  ret

    .balign 8
.Lgolden:
    .quad 0x9e3779b97f4a7c15
.Lstride:
    .quad 0xa0761d6478bd642f
.Lscramble:
    .quad 0xe7037ed1a0b428db
.Lend:

/* Offsets in the file, in the order of the enums in runtime.h. */
.macro offsets labels:vararg
.irp label, \labels
    .long \label - .Lstart + GATE_RUNTIME
.endr
.endm

gate_entries:
    offsets .Lrelease, .Lacquire_alone, .Lacquire, .Lstore, .Lnew, .Lnew_aligned, .Lresize, .Lunseen
gate_traps:
    offsets .Ltrap_release, .Ltrap_resize, .Ltrap_acquire, .Ltrap_acquired, .Ltrap_resized
gate_runtime_size:
    .long .Lend - .Lstart

#else

/* Never read: check_for_gate_hazards refuses other processors. */
gate_runtime:
gate_entries:
gate_traps:
gate_runtime_size:
    .long 0

#endif

    .section .note.GNU-stack, "", %progbits
