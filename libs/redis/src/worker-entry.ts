/** A worker's field in a shared hash. Its value is JSON, and holds the time at which other workers discard it. */
export interface WorkerEntry {
  key: string;
  field: string;
  /** The property or the Lua index of that time. */
  expiryProperty: string | number;
}
