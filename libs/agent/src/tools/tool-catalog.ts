import { logger } from '#libs/common/logger';
import { matchesPattern, mayMatchPrefix, type ApprovalRules } from './approval.js';
import { ToolRegistry, type RegisteredTool, type ToolLimits } from './tool-registry.js';
import type { ToolList, ToolSource } from './tool-source.js';

export interface CatalogSettings {
  agentName: string;
  limits: ToolLimits;
  approvalRules: ApprovalRules;
  /** How long a run waits for a tool list. */
  retryTimeoutMs: number;
}

type ListsBySource = ReadonlyMap<ToolSource, ToolList>;

/** An agent's current tools: its module's, and the latest list of each source. */
export class ToolCatalog {
  /** Replaced after a change and never mutated, so a run keeps its tools and its prompt cache. */
  registry: ToolRegistry;
  /** Resolves once each source's first listing has succeeded or failed. */
  readonly firstListing: Promise<unknown>;
  private lists: ListsBySource = new Map();
  private problems: string[] = [];

  constructor(
    private readonly staticTools: readonly RegisteredTool[],
    private readonly sources: readonly ToolSource[],
    private readonly settings: CatalogSettings,
  ) {
    this.registry = this.createRegistry(staticTools, sources);
    this.firstListing = Promise.all(sources.map((source) => source.watchTools((list) => this.applyList(source, list))));
  }

  getProblems(): string[] {
    return [...this.sources.flatMap(({ failure }) => failure ?? []), ...this.problems];
  }

  /** Throws, and changes nothing, if the list leaves a pattern of `tools.approval` without a tool. */
  private applyList(source: ToolSource, list: ToolList): void {
    const lists = new Map(this.lists).set(source, list);
    const { tools, problems } = this.mergeLists(lists);
    this.registry = this.createRegistry(
      tools,
      this.sources.filter((candidate) => !lists.has(candidate)),
    );
    for (const cause of new Set(problems).difference(new Set(this.problems)))
      logger.error({ agent: this.settings.agentName, cause }, 'The tools are misconfigured');
    this.lists = lists;
    this.problems = problems;
  }

  /** Neither the order nor a collision's outcome depends on which list came first, so all workers agree. */
  private mergeLists(lists: ListsBySource): { tools: RegisteredTool[]; problems: string[] } {
    const owners = new Map(this.staticTools.map((tool) => [tool.name, { tool, configKey: 'tools.module' }]));
    const problems: string[] = [];
    // Otherwise the server `a` could take over the tools of the server `a__b`.
    const sourcesByPriority = this.sources.toSorted((a, b) => b.namePrefix.length - a.namePrefix.length);
    for (const source of sourcesByPriority) {
      const { configKey } = source;
      problems.push(...(lists.get(source)?.problems ?? []));
      for (const tool of lists.get(source)?.tools ?? []) {
        const owner = owners.getOrInsert(tool.name, { tool, configKey });
        if (owner.tool !== tool)
          problems.push(`"${tool.name}" of ${configKey} is not offered: ${owner.configKey} has a tool of that name.`);
      }
    }
    const listedTools = this.sources.flatMap((source) => lists.get(source)?.tools ?? []);
    const tools = [...this.staticTools, ...listedTools].filter((tool) => owners.get(tool.name)!.tool === tool);
    return { tools, problems };
  }

  private createRegistry(tools: readonly RegisteredTool[], unlistedSources: readonly ToolSource[]): ToolRegistry {
    const { limits, approvalRules, retryTimeoutMs } = this.settings;
    // The registry rejects a pattern without a tool, so one that may belong to an unknown list waits for that list.
    const approval = approvalRules.approval.filter(
      (pattern) =>
        tools.some(({ name }) => matchesPattern(pattern, name)) ||
        !unlistedSources.some(({ namePrefix }) => mayMatchPrefix(pattern, namePrefix)),
    );
    return new ToolRegistry(
      tools,
      limits,
      { ...approvalRules, approval },
      { sources: unlistedSources, retryTimeoutMs },
    );
  }
}
