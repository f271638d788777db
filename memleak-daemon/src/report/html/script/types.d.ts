// The parts of the JSON report and of /api/v1/processes that the page reads.

type Verdict = "leaking" | "suspect" | "stable" | "unknown";
type Mode = "exact" | "sampled" | "windowed";
type Ended = "duration" | "signal" | "exit" | "exec" | "oom" | "error";
type Cause = "leak" | "allocator" | "runtime_heap" | "threads" | "mappings" | "files";

interface Frame {
  function: string | null;
  file: string | null;
  line: number | null;
  module: string | null;
  inlined: boolean;
  offset: number | null;
  package?: string;
}

interface Rate {
  growth_bytes_per_second: number | null;
  growth_uncertainty_bytes_per_second?: number | null;
  growth_is_lower_bound?: boolean;
}

interface Growing extends Rate {
  verdict: Verdict;
  live_bytes: number;
  growth_bytes_per_second: number;
}

interface Site extends Growing {
  id: string;
  kind: "heap" | "mmap";
  reason: string;
  live_objects: number;
  live_samples: number;
  allocated_bytes: number;
  allocated_objects: number;
  reserved_bytes: number;
  live_bytes_series: number[];
  intervals: { start_seconds: number; end_seconds: number; allocated_bytes: number; live_bytes: number }[];
  unreachable_bytes: number | null;
  held_by: Holder[] | null;
  scan: {
    weakly_held_bytes: number;
    unconfirmed_bytes: number;
    lost: { structures: number; bytes: number } | null;
    lost_with: { site: string; function: string } | null;
    class: string | null;
  } | null;
  sizes: { up_to_bytes: number; allocated_objects: number }[];
  types: { name: string }[];
  threads: { tid: number | null; name: string | null; allocated_objects: number }[];
  stack_complete: boolean;
  frames: Frame[];
}

interface Holder {
  root: string;
  path?: string | null;
  root_kind: string;
  bytes: number;
  via: string[];
  steps: { function: string; objects: number }[];
  inferred: boolean;
  language?: string;
  gained_bytes?: number | null;
}

interface Group extends Growing {
  frame: Frame;
  extension?: Frame | null;
  reason: string;
  verdict_sites: number;
  verdict_live_bytes: number;
  types: { type: string; name: string; share: number }[];
  parts: Frame[];
  sites: string[];
}

interface Referrer {
  name: string;
  type: string | null;
  offset: number | null;
  share: number;
}

interface Type extends Growing {
  id: string;
  name: string | null;
  allocator: string;
  block_bytes: number;
  smallest_block_bytes: number;
  largest_block_bytes: number;
  live_objects: number;
  growth_objects_per_second: number;
  reason: string;
  live_bytes_series: number[];
  ages: { at_least_seconds: number; live_bytes: number }[];
  pointed_from: Referrer[];
  unreachable_bytes: number | null;
  held_by: Holder[] | null;
  sites: string[];
  part_of?: string | null;
  estimated?: boolean;
}

/** What a report and a listing both say of a heap. */
interface HeapGist extends Rate {
  verdict: Verdict;
  used_bytes: number;
  free_resident_bytes: number;
  remedy: string | null;
}

interface Runtime {
  name: string;
  categories: { category: string; resident_bytes: number }[];
}

interface Heap extends HeapGist {
  runtime?: Runtime | null;
  used_objects: number;
  free_bytes: number;
  unread_bytes: number;
  exact: boolean;
  censuses: number;
  census_seconds: number;
  reason: string;
  series_seconds: number[];
  used_bytes_series: number[];
  free_resident_bytes_series: number[];
  pinned_by: { name: string; objects: number; free_resident_bytes: number }[];
  types: Type[];
  omitted: { types: number; leaking_types: number };
}

interface Census extends HeapGist {
  ended: Ended | null;
  duration_seconds: number;
  cause: Cause | null;
}

/** What a report and a listing both say of a trace, or of a process that is only counted. */
interface Gist extends Growing {
  census_only?: boolean;
  mode: Mode;
  ended: Ended | null;
  duration_seconds: number;
  lost_events: number;
}

interface Fate {
  how: "exit" | "exec" | "oom";
  at: number;
  status?: number | null;
  signal?: string | null;
}

interface Finding extends Growing {
  reason: string;
  site: string | null;
  type_id: string | null;
  function: string | null;
  location: string | null;
  type: string | null;
  holder: string | null;
  lost_bytes: number;
  scanned_at: number | null;
  estimated: boolean;
}

/** What a report and a listing both say of a program. */
interface Program {
  pid: number;
  comm: string;
  executable: string | null;
  fate: Fate | null;
  counted_until: number | null;
  findings: Finding[];
}

interface Process extends Gist, Program {
  cpu?: { samples: number; stack_complete: boolean; frames: Frame[] }[];
  cpu_sampling?: { hertz: number; lost_samples: number };
  allocators: string[];
  started_at: number;
  from_start: boolean;
  lost_by_reason: Record<string, number>;
  warnings: string[];
  live_objects: number;
  reason: string;
  unexplained_growth: { resident_bytes_per_second: number; bytes_per_second: number } | null;
  blind_spot: string | null;
  heap: Heap | null;
  cause: Cause | null;
  unreachable_bytes: number | null;
  scan: {
    at_seconds: number;
    weakly_held_bytes: number;
    limits: string[];
    largest_holders: { name: string; root_kind: string | null; site: string | null; retained_bytes: number }[];
  } | null;
  overhead: {
    ratio: number;
    observed_ratio: number;
    smallest_visible_leak: { bytes_per_second: number; objects_per_second: number } | null;
  };
  series_seconds: number[];
  groups: Group[];
  filter: {
    min_age_seconds: number | null;
    omitted_sites: number;
    omitted_leaking_sites: number;
    suppressed: { pattern: string; sites: number; types: number }[];
  } | null;
  resident_growth_bytes_per_second: number | null;
  time_to_limit_seconds: number | null;
  memory_limit: { source: string; limit_bytes: number; used_bytes: number } | null;
  resident_series: ResidentPoint[];
  category_series: { seconds: number; categories: { category: string; resident_bytes: number }[] }[];
  reconciliation: {
    initial_resident_bytes: number;
    resident_growth_bytes: number;
    traced_heap_bytes: number;
    traced_mapping_bytes: number;
    unexplained_bytes: number;
    likely_causes: string[];
  } | null;
  sites: Site[];
}

interface ResidentPoint {
  seconds: number;
  anonymous_bytes: number;
  file_bytes: number;
  shared_bytes: number;
}

interface Listed extends Program {
  running: boolean;
  counting: boolean;
  started_at: number | null;
  service: string | null;
  container_name: string | null;
  pod_name: string | null;
  resident_bytes: number;
  anonymous_history: number[];
  resident_growth_bytes_per_second: number | null;
  growing: boolean;
  limit_bytes: number | null;
  time_to_limit_seconds: number | null;
  trace: (Gist & { saved_as: string | null }) | null;
  census: Census | null;
}

interface Listing {
  interval_seconds: number;
  warnings: string[];
  processes: Listed[];
  services: Service[];
  started_at: number;
  socket: string | null;
  state_dir: string | null;
  saved: SavedReport[];
}

interface SavedReport {
  name: string;
  pid: number;
  comm: string;
  started_at: number;
  duration_seconds: number;
  census_only: boolean;
  verdict: Verdict;
  reason: string;
  ended: Ended | null;
  fate: Fate | null;
}

interface SavedPage {
  processes: Process[];
  services: Service[];
}

interface Service {
  name: string;
  pids: number[];
  running_pids: number[];
  verdict: Verdict;
  reason: string;
  groups: Group[];
  life_seconds: number | null;
  resident_bytes: number | null;
  time_to_limit_seconds: number | null;
}
