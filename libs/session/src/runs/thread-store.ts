export interface ThreadVersion {
  partCount: number;
  lastPartId: string;
}

export interface SavedThread {
  /** The parts follow the version that the reader has. Otherwise they are the whole thread. */
  isContinuation: boolean;
  parts: string[];
  version?: ThreadVersion;
}

/** A runtime's own record of a session's history, from which any worker can continue. `/new` deletes it. */
export interface ThreadStore {
  readParts(knownVersion?: ThreadVersion): Promise<SavedThread>;
  /** Without `afterVersion`, the part replaces the whole thread. */
  writePart(part: string, afterVersion?: ThreadVersion): Promise<ThreadVersion>;
}
