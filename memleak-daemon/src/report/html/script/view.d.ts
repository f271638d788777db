// The page's own types.

/** A process as the page knows it: from a saved report, or from the daemon's listing. */
interface Entry {
  key: string;
  about: Process | Listed;
  /** Null for a process that is only watched. */
  gist: Gist | null;
  /** Of the daemon's processes, only the chosen one has it. */
  report: Process | null;
  listed: Listed | null;
}

interface Card {
  kind: "leaking" | "unreachable" | "suspect" | "allocator" | "growing";
  entry: Entry;
  /** Null for a card of the whole process, which has `text` instead. */
  finding: Finding | null;
  name: string;
  text: Child[];
  why: string;
}

/** A process as the address names it. `started` is when its report began, if it has one. */
interface Choice {
  pid: number;
  name: string | null;
  started: string | null;
}

type TableId = "processes" | "reports" | "types" | "sites";

interface View {
  process: Choice | null;
  /** The name of one of the daemon's saved reports, which is shown in place of its processes. */
  saved: string | null;
  site: string | null;
  type: string | null;
  tables: Record<TableId, TableState>;
  allFindings: boolean;
  /** Null until the reader chooses. */
  flameOf: Measure | null;
  /** The labels from the root down to the frame that fills the flame graph. */
  zoom: string[];
}

/** How a table is searched, sorted and paged. */
interface TableState {
  search: string;
  /** The title of the column; null for the order given. */
  sort: string | null;
  ascending: boolean;
  page: number;
}

type Child = Node | string | null | false;

interface Column<Row> {
  title: string;
  /** Null for the one that takes the rest. */
  width: number | null;
  number?: boolean;
  /** What a cell says, if making the cell is too slow a way to find out. */
  text?(row: Row): string;
  cell(row: Row): Child | Child[];
  order(row: Row): number | string;
}

interface Plot {
  seconds: number[];
  /** Stacked, lowest first. */
  layers: { name: string; colour: string; values: number[] }[];
  /** A finer series of the layers' sum, as seconds and bytes. */
  total?: [number, number][];
  /** `room` is how much more may be used. */
  limit?: { label: string; room: number };
  /** In bytes a second, if it is to be projected. */
  growth?: number;
}

interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

type Measure = "live_bytes" | "growth_bytes_per_second" | "samples";

interface Flame {
  label: string;
  value: number;
  /** The part of `value` from sites with each verdict. */
  shares: Record<Verdict, number>;
  parent: Flame | null;
  children: Map<string, Flame>;
  /** The first site whose stack ends here. */
  site: Site | null;
}
