// Darwin's callers assume that a thread-local's accessor changes no register but its argument
// and its result.
    .text
    .globl thread_local_accessor
thread_local_accessor:

#if defined(__x86_64__)

    push %rbp
    mov %rsp, %rbp
    .irp register, rcx, rdx, rsi, r8, r9, r10, r11
    push %\register
    .endr
    sub $512, %rsp
    and $-16, %rsp
    fxsave (%rsp)
    call thread_local_address
    fxrstor (%rsp)
    lea -56(%rbp), %rsp
    .irp register, r11, r10, r9, r8, rsi, rdx, rcx, rbp
    pop %\register
    .endr
    ret

#else

    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,30
    str x\n, [sp, #-16]!
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\n, [sp, #-16]!
    .endr
    bl thread_local_address
    .irp n, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0
    ldr q\n, [sp], #16
    .endr
    .irp n, 30,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1
    ldr x\n, [sp], #16
    .endr
    ret

#endif

    .section .note.GNU-stack, "", %progbits
