//! The kernel's rules on who may read whose memory. Pure.

const DAC_OVERRIDE: u64 = 1 << 1;
const DAC_READ_SEARCH: u64 = 1 << 2;
const SYS_PTRACE: u64 = 1 << 19;

pub const HIDDEN: &str = "/proc hides it from this user, as `hidepid` does. Run memleak as root.";
const POLICY: &str = "no rule of users or capabilities is seen to forbid it, so a security module \
    or a sandbox does. Look for an AppArmor or SELinux denial in the audit log, and run memleak \
    outside any user namespace that the process is not in.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// The list of its mappings, which Yama does not guard, and whose file anyone may open.
    Map,
    Memory,
}

#[derive(Clone, Copy, Debug)]
pub struct Party {
    /// Real, effective and saved.
    pub users: [u32; 3],
    pub groups: [u32; 3],
    /// memleak's effective ones, or the target's permitted ones.
    pub capabilities: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub own: Party,
    pub target: Party,
    /// Of the target's `mem` file: its user, or root if it is not dumpable.
    pub owner: u32,
    /// `kernel.yama.ptrace_scope`.
    pub yama: u8,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cause {
    OtherUser,
    SetId,
    OtherGroup,
    Capable,
    Undumpable,
    Yama(u8),
}

impl Case {
    pub fn is_up_to_yama(&self) -> bool {
        matches!(self.cause(), Some(Cause::Yama(_)))
    }

    /// The cause and the remedy of a refusal.
    pub fn explain(&self) -> String {
        let Some(cause) = self.cause() else { return POLICY.to_owned() };
        let [user, group] = [self.target.users[0], self.target.groups[0]];
        let yama = |scope| format!("Yama's kernel.yama.ptrace_scope is {scope}, which lets");
        let why = match cause {
            Cause::OtherUser => format!("it belongs to another user (uid {user})"),
            Cause::SetId => "it is a setuid or setgid program, or has changed its ids".to_owned(),
            Cause::OtherGroup => format!("it runs in another group (gid {group})"),
            Cause::Capable => "it has capabilities that memleak lacks".to_owned(),
            Cause::Undumpable => {
                "it is not dumpable, as after a change of user or prctl(PR_SET_DUMPABLE, 0)".into()
            }
            Cause::Yama(1) => format!("{} a process read only its own descendants", yama(1)),
            Cause::Yama(2) => format!("{} only a privileged process read another", yama(2)),
            Cause::Yama(scope) => {
                return format!(
                    "{} no process read another, even as root. Lower it in /etc/sysctl.d and \
                     reboot, or give `memleak heap --core` the core file of a crash.",
                    yama(scope)
                );
            }
        };
        let as_its_user = Party { users: [user; 3], groups: [group; 3], capabilities: 0 };
        let other_way = match cause {
            Cause::Yama(_) => "Allow it with `sudo sysctl kernel.yama.ptrace_scope=0`. Or run",
            _ if (Self { own: as_its_user, ..*self }).cause().is_none() && user != 0 => {
                "Run memleak with its user and group. Or run"
            }
            _ => "Run",
        };
        let lacking =
            [(self.lacks_ptrace(), "CAP_SYS_PTRACE"), (self.lacks_file(), "CAP_DAC_READ_SEARCH")];
        let lacking = Vec::from_iter(lacking.iter().filter(|it| it.0).map(|it| it.1)).join(" and ");
        let how = if self.own.users[1] == 0 { "as root with" } else { "as root, or add" };
        let probes = match self.access {
            Access::Memory => " Only probes need CAP_BPF and CAP_PERFMON too.",
            Access::Map => "",
        };
        format!("{why}. {other_way} memleak {how} {lacking}.{probes}")
    }

    fn cause(&self) -> Option<Cause> {
        let Self { own, target, .. } = self;
        let yama = if self.access == Access::Memory { self.yama } else { 0 };
        let is_mixed = |ids: [u32; 3]| ids != [ids[0]; 3];
        let causes = [
            (target.users[0] != own.users[1], Cause::OtherUser),
            (is_mixed(target.users) || is_mixed(target.groups), Cause::SetId),
            (self.lacks_ptrace() && target.groups[0] != own.groups[1], Cause::OtherGroup),
            (self.lacks_ptrace() && target.capabilities & !own.capabilities != 0, Cause::Capable),
            (self.owner != target.users[1], Cause::Undumpable),
            (yama > 0, Cause::Yama(yama)),
        ];
        if yama >= 3 {
            return Some(Cause::Yama(yama));
        }
        let first = causes.into_iter().find(|it| it.0).map(|it| it.1);
        first.filter(|_| self.lacks_ptrace() || self.lacks_file())
    }

    fn lacks_ptrace(&self) -> bool {
        self.own.capabilities & SYS_PTRACE == 0
    }

    /// `mem` and `pagemap` are open to their owner alone, whatever ptrace's rules say.
    fn lacks_file(&self) -> bool {
        self.access == Access::Memory
            && self.owner != self.own.users[1]
            && self.own.capabilities & (DAC_OVERRIDE | DAC_READ_SEARCH) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USER: Party = Party { users: [1000; 3], groups: [1000; 3], capabilities: 0 };
    const OTHER: Party = Party { users: [33; 3], groups: [33; 3], capabilities: 0 };
    const OWN: Case =
        Case { own: USER, target: USER, owner: 1000, yama: 0, access: Access::Memory };
    const THEIRS: Case = Case { target: OTHER, owner: 33, ..OWN };

    fn with(capabilities: u64, case: Case) -> Case {
        Case { own: Party { capabilities, ..case.own }, ..case }
    }

    #[test]
    fn each_cause_is_told_from_the_others_and_the_two_capabilities_lift_it() {
        let of = |target, owner| Case { target, owner, ..OWN };
        for (case, cause) in [
            (THEIRS, Cause::OtherUser),
            (of(Party { users: [1000, 0, 0], ..USER }, 0), Cause::SetId),
            (of(Party { groups: [1000, 5, 5], ..USER }, 0), Cause::SetId),
            (of(Party { groups: [5; 3], ..USER }, 1000), Cause::OtherGroup),
            (of(Party { capabilities: 1 << 10, ..USER }, 0), Cause::Capable),
            (of(USER, 0), Cause::Undumpable),
            (Case { yama: 1, ..OWN }, Cause::Yama(1)),
            (Case { yama: 2, ..OWN }, Cause::Yama(2)),
        ] {
            assert_eq!(case.cause(), Some(cause));
            assert_eq!(with(SYS_PTRACE | DAC_READ_SEARCH, case).cause(), None, "{cause:?}");
        }
        assert_eq!(OWN.explain(), POLICY);
    }

    #[test]
    fn the_remedy_asks_for_what_is_lacking_and_no_more() {
        assert!(THEIRS.explain().contains("add CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH."));
        assert!(with(SYS_PTRACE, THEIRS).explain().contains("add CAP_DAC_READ_SEARCH."));
        assert!(with(DAC_OVERRIDE, THEIRS).explain().contains("add CAP_SYS_PTRACE."));
        assert!(Case { access: Access::Map, ..THEIRS }.explain().ends_with("add CAP_SYS_PTRACE."));
    }

    #[test]
    fn another_way_is_offered_only_where_it_would_work() {
        let offers = |case: Case, words| case.explain().contains(words);
        assert!(offers(THEIRS, "with its user"));
        assert!(!offers(Case { owner: 0, ..THEIRS }, "with its user"));
        assert!(!offers(Case { yama: 1, ..THEIRS }, "with its user"));
        assert!(offers(Case { yama: 1, ..OWN }, "ptrace_scope=0"));
        assert!(!offers(Case { yama: 1, ..THEIRS }, "ptrace_scope=0"));
    }

    #[test]
    fn yama_at_three_refuses_root_too_but_never_a_map() {
        let case = with(u64::MAX, Case { yama: 3, ..THEIRS });
        assert!(case.is_up_to_yama() && case.explain().contains("reboot"));
        assert_eq!(Case { access: Access::Map, yama: 3, ..OWN }.cause(), None);
    }
}
