//! Functions whose instructions are known, for measuring what each kind of probe costs.

#[unsafe(naked)]
pub extern "C" fn emulated() {
    std::arch::naked_asm!("push rbx", "pop rbx", "ret")
}

#[unsafe(naked)]
pub extern "C" fn stepped() {
    std::arch::naked_asm!("xor eax, eax", "ret")
}

/// Returns null, so that nothing is recorded.
#[unsafe(naked)]
pub extern "C" fn returning() {
    std::arch::naked_asm!("push rbx", "xor eax, eax", "pop rbx", "ret")
}

/// Returns an address, so that it is recorded. The reader drops the event.
#[unsafe(naked)]
pub extern "C" fn allocating() {
    std::arch::naked_asm!("push rbx", "mov eax, 16", "pop rbx", "ret")
}
