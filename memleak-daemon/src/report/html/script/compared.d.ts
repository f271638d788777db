// The parts of the JSON diff that the page reads.

interface Diff {
  diff: true;
  processes: ProcessChange[];
}

interface Run {
  started_at: number;
  duration_seconds: number;
  verdict: Verdict;
  growth_bytes_per_second: number;
}

interface LeakChange {
  change: "new" | "remains" | "unjudged" | "gone";
  old_growth_bytes_per_second: number | null;
  new_growth_bytes_per_second: number | null;
  old_lost_bytes: number;
  finding: Finding;
}

interface Change {
  id: string;
  verdict: Verdict | null;
  old_live_bytes: number;
  new_live_bytes: number;
  live_bytes_change: number;
  live_objects_change: number;
  old_growth_bytes_per_second: number;
  new_growth_bytes_per_second: number;
}

interface SiteChange extends Change {
  caller: Frame | null;
  stack_complete: boolean;
  frames: Frame[];
}

interface TypeChange extends Change {
  label: string;
}

interface ProcessChange {
  pid: number;
  comm: string;
  separate: boolean;
  old: Run | null;
  new: Run | null;
  leaks: LeakChange[];
  mode: Mode | null;
  warnings: string[];
  live_bytes_change: number | null;
  categories: { category: string; resident_bytes_change: number }[];
  runtime_categories: { category: string; resident_bytes_change: number }[];
  sites: SiteChange[];
  omitted_sites: number;
  heap: {
    exact: boolean;
    used_bytes_change: number;
    free_resident_bytes_change: number;
    types: TypeChange[];
    omitted_types: number;
  } | null;
}
