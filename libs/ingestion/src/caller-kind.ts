/** Who made an HTTP request: the operator, one of `access.keys`, or the holder of a browser token. */
export type CallerKind = 'operator' | 'key' | 'browser';

export interface CallerIdentity {
  kind: CallerKind;
  /** Absent for the operator. */
  tenant?: string;
}
