use bytesize::ByteSize;
use cofferdam_policy::SandboxPolicy;
use cofferdam_sandbox::Enclosure;
use serde::{Deserialize, Serialize};

/// What the policy lets a sandbox use.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub processes: Option<u64>,
    pub memory: Option<u64>,
    pub staged: Option<u64>,
}

impl Limits {
    pub fn of(policy: &SandboxPolicy) -> Self {
        Self { processes: policy.max_processes, memory: policy.max_memory, staged: policy.max_staged }
    }

    /// Why the sandbox's commands must be ended, if they must.
    pub(super) fn breach(&self, enclosure: &Enclosure) -> Option<String> {
        let usage = (self.memory.is_some() || self.processes.is_some()).then(|| enclosure.usage())?;
        let memory = self.memory.filter(|&limit| usage.memory > limit);
        let processes = self.processes.filter(|&limit| usage.processes > limit);
        memory
            .map(|limit| format!("the sandbox used more memory than the policy's `max_memory` of {}", ByteSize(limit)))
            .or(processes
                .map(|limit| format!("the sandbox had more processes than the policy's `max_processes` of {limit}")))
    }
}
