import type { WorkerStats } from '#libs/session';

/** What telemetry reads from the runner. Provided only where the process is a worker. */
export abstract class WorkerStatus {
  abstract getLoad(): Pick<WorkerStats, 'id' | 'runs' | 'capacity'>;
  abstract getModelStatuses(): { name: string; isOpen: boolean; learnedLimit?: number }[];
  /** The label for a tool call. A model can invent a name, and so put any text into it. */
  abstract getToolLabel(agentName: string, toolName: string): string;
}
