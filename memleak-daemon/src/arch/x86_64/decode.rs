//! Puts what iced makes of an instruction into the shared terms.

use std::cell::RefCell;

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfo, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind,
};

use crate::arch::instruction::{
    Address, Base, Flow, Instruction, Place, Probing, Register, SP, Set, VECTORS, Value, bit,
};

type Decoded = iced_x86::Instruction;

pub const RBP: Register = 5;
const LONGEST: usize = 15;

thread_local! {
    static FACTORY: RefCell<InstructionInfoFactory> = RefCell::new(InstructionInfoFactory::new());
}

pub fn decode(bytes: &[u8], address: u64) -> Option<Instruction> {
    let bytes = &bytes[..bytes.len().min(LONGEST)];
    let it = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    if it.is_invalid() {
        return None;
    }
    let mut instruction = Instruction {
        address,
        end: it.next_ip(),
        flow: flow(&it),
        probing: probing(&it, &bytes[..it.len()]),
        is_landing_pad: it.mnemonic() == Mnemonic::Endbr64,
        ..Instruction::default()
    };
    FACTORY.with_borrow_mut(|factory| {
        let info = factory.info(&it);
        for used in info.used_registers() {
            let (register, access) = (used.register(), used.access());
            let set = number(register).map_or(0, bit);
            instruction.writes |= if writes(access) { set } else { 0 };
            instruction.reads |= if reads(access) { whole(register) } else { 0 };
            instruction.samples |= if reads(access) { set & !whole(register) } else { 0 };
        }
        if instruction.flow == Flow::Next {
            instruction.moves = moves(&it, info);
        }
    });
    Some(instruction)
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn number(register: iced_x86::Register) -> Option<Register> {
    let number = register.full_register().number() as Register;
    match () {
        () if register.is_gpr() => Some(number),
        () if register.is_vector_register() => Some(VECTORS + number),
        () => None,
    }
}

/// Empty unless it can hold an address.
fn whole(register: iced_x86::Register) -> Set {
    number(register).filter(|_| register.size() >= 8).map_or(0, bit)
}

fn memory(it: &Decoded) -> Address {
    let base = match number(it.memory_base()) {
        _ if it.is_ip_rel_memory_operand() => Base::File,
        Some(base) if it.memory_base().is_gpr64() => Base::Register(base),
        _ => Base::Other,
    };
    Address { base, index: number(it.memory_index()), offset: it.memory_displacement64() }
}

fn operand(it: &Decoded, nth: u32) -> Value {
    let register = it.op_register(nth);
    match (it.op_kind(nth), number(register)) {
        (OpKind::NearBranch64, _) => Value::Constant(it.near_branch_target()),
        (OpKind::Register, Some(from)) if register.is_gpr64() => Value::Sum(from, 0),
        (OpKind::Register, Some(from)) if register.is_gpr32() => Value::Low(from),
        (OpKind::Memory, _) if it.memory_size().size() == 8 => Value::Load(memory(it)),
        _ => it.try_immediate(nth).map_or(Value::UNKNOWN, Value::Constant),
    }
}

fn flow(it: &Decoded) -> Flow {
    match it.flow_control() {
        FlowControl::Next => Flow::Next,
        FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => {
            Flow::Jump(operand(it, 0))
        }
        FlowControl::ConditionalBranch => Flow::Branch {
            to: it.near_branch_target(),
            condition: it.is_jcc_short_or_near().then(|| it.condition_code() as u8 - 1),
        },
        FlowControl::Call | FlowControl::IndirectCall => Flow::Call(operand(it, 0)),
        FlowControl::XbeginXabortXend => Flow::Call(Value::UNKNOWN),
        FlowControl::Return => Flow::Return,
        FlowControl::Exception | FlowControl::Interrupt => Flow::Stop,
    }
}

/// What is emulated goes by the bytes: prefixes change the answer.
fn probing(it: &Decoded, bytes: &[u8]) -> Probing {
    use Mnemonic::*;
    if let [0x50..=0x53 | 0x55..=0x57 | 0x90]
    | [0x41, 0x50..=0x57]
    | [0x70..=0x7f | 0xeb, _]
    | [0xe8 | 0xe9, _, _, _, _]
    | [0x0f, 0x80..=0x8f, _, _, _, _] = bytes
    {
        return Probing::Emulated;
    }
    let mut registers = (0..it.op_count()).map(|n| it.op_register(n));
    let is_plain = matches!(
        it.mnemonic(),
        Mov | Movzx | Movsxd | Lea | Test | Cmp | Add | Sub | And | Or | Xor | Pop | Ret
    ) && !it.has_lock_prefix()
        && !it.has_segment_prefix()
        && registers.all(|register| register == iced_x86::Register::None || register.is_gpr());
    if is_plain { Probing::Plain } else { Probing::Doubtful }
}

fn moves(it: &Decoded, info: &InstructionInfo) -> [Option<(Place, Value)>; 3] {
    let put = |register, value| Some((Place::Register(register), value));
    let popped = |base| Value::Load(Address::past(base, 0));
    let growth = i64::from(it.stack_pointer_increment()) as u64;
    match (it.mnemonic(), number(it.op0_register())) {
        (Mnemonic::Leave, _) => [put(SP, Value::Sum(RBP, 8)), put(RBP, popped(RBP)), None],
        (Mnemonic::Pop, Some(SP)) | (Mnemonic::Enter, _) => [None; 3],
        (Mnemonic::Pop, Some(to)) if growth == 8 => {
            [put(SP, Value::Sum(SP, 8)), put(to, popped(SP)), None]
        }
        _ if growth != 0 => [put(SP, Value::Sum(SP, growth)), None, None],
        _ => [result(it, info), None, None],
    }
}

/// What it puts in its first operand.
fn result(it: &Decoded, info: &InstructionInfo) -> Option<(Place, Value)> {
    let register = it.op0_register();
    let place = match it.op0_kind() {
        _ if it.op_count() == 0 || !writes(info.op0_access()) => return None,
        OpKind::Register if register.size() >= 4 => Place::Register(number(register)?),
        OpKind::Memory => Place::Memory(memory(it)),
        _ => return None,
    };
    let value = match (it.mnemonic(), place, operand(it, 1)) {
        (Mnemonic::Mov, _, source) => source,
        (Mnemonic::Xor, Place::Register(_), _) if register == it.op1_register() => {
            Value::Constant(0)
        }
        _ if register.is_gpr32() => return None,
        (Mnemonic::Add, Place::Register(to), Value::Constant(more)) => Value::Sum(to, more),
        (Mnemonic::Sub, Place::Register(to), Value::Constant(less)) => {
            Value::Sum(to, less.wrapping_neg())
        }
        (Mnemonic::Lea, ..) => match memory(it) {
            Address { base: Base::Register(base), index: None, offset } => Value::Sum(base, offset),
            address => Value::Mixed(address.registers(), None),
        },
        _ => {
            let is_source =
                |&n: &u32| reads(info.op_access(n)) || info.op_access(n) == OpAccess::CondWrite;
            let mut sources = (0..it.op_count()).filter(is_source);
            let registers = sources.clone().fold(0, |set, n| set | whole(it.op_register(n)));
            let loads = sources.any(|n| it.op_kind(n) == OpKind::Memory);
            Value::Mixed(registers, loads.then(|| memory(it)))
        }
    };
    Some((place, value))
}
