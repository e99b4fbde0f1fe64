export interface ScriptedToolCall {
  tool: string;
  args?: object;
}

/** A reply's text, a tool call, or a batch of tool calls. */
export type ScriptedResponse = string | ScriptedToolCall | ScriptedToolCall[];

/** The response to one model call. A function may await a condition, so that a test can steer the run meanwhile. */
export type ScriptStep = ScriptedResponse | ((request: ModelRequest) => ScriptedResponse | Promise<ScriptedResponse>);

export interface ModelMessage {
  role: 'user' | 'assistant' | 'tool';
  text: string;
}

export interface ModelRequest {
  instructions: string | undefined;
  messages: ModelMessage[];
  tools: { name: string; description?: string; parameters?: object }[];
}

/** Answers the model calls of all sessions and agents with its steps, in order. */
export class ScriptedModel {
  /** Every call so far. */
  readonly requests: ModelRequest[] = [];
  readonly #pendingSteps: ScriptStep[];

  constructor(steps: readonly ScriptStep[] = []) {
    this.#pendingSteps = [...steps];
  }

  addSteps(...steps: ScriptStep[]): void {
    this.#pendingSteps.push(...steps);
  }

  /** Records `request` and takes the next step. A rejection fails the run. */
  async createResponse(request: ModelRequest): Promise<ScriptedResponse> {
    this.requests.push(request);
    const step = this.#pendingSteps.shift();
    if (step === undefined) throw new Error(`The ScriptedModel has no step left for call ${this.requests.length}.`);
    return typeof step === 'function' ? step(request) : step;
  }
}
