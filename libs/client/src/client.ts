import { Session } from './session.js';
import type {
  ApprovalPage,
  FailureReport,
  FeedEvent,
  FeedPage,
  SessionCounts,
  SessionPage,
  Stats,
  TenantPage,
  UsagePage,
  UsageRow,
  ViewName,
} from '#libs/session';
import { Transport } from './transport.js';
import type {
  BrowserToken,
  CallOptions,
  ClientOptions,
  FailureSelection,
  FeedOptions,
  FilterOptions,
  FollowFeedOptions,
  ListOptions,
  TokenRequest,
  UsageOptions,
} from './types.js';

export class Client {
  // A `#` field, so that logging a client does not print its token.
  readonly #transport: Transport;

  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
  }

  /** One page of the sessions that the token may access, latest activity first. It is empty only if it is the last. */
  async sessions({ signal, ...query }: ListOptions = {}): Promise<SessionPage> {
    const page = await this.#query<SessionPage>('/v1/sessions', query, signal);
    return page.sessions.length === 0 && page.cursor ? this.sessions({ ...query, cursor: page.cursor, signal }) : page;
  }

  /** How many of the sessions that the token may access have each status. */
  countSessions({ signal, ...filter }: FilterOptions = {}): Promise<SessionCounts> {
    return this.#query('/v1/session-counts', filter, signal);
  }

  /** One page of the calls that wait for approval. `limit` counts sessions, and is 100 at most. */
  listApprovals({ signal, ...query }: Omit<ListOptions, 'status'> = {}): Promise<ApprovalPage> {
    return this.#query('/v1/approvals', query, signal);
  }

  /** Retries all failed messages, or all given-up deliveries, of the sessions that match. */
  retryFailures(options: FailureSelection): Promise<FailureReport> {
    return this.#processFailures('/v1/failures/retry', options);
  }

  /** Removes them from their list without a retry. */
  dismissFailures(options: FailureSelection): Promise<FailureReport> {
    return this.#processFailures('/v1/failures/dismiss', options);
  }

  /** The workers, the backlog and recent throughput, over all processes. It needs the operator token. */
  async stats({ signal }: CallOptions = {}): Promise<Stats> {
    return (await this.#transport.requestJson<Stats>({ path: '/v1/stats', signal })).body;
  }

  /** Each tenant's limits, load and usage. It needs the operator token. */
  listTenants({ signal }: CallOptions = {}): Promise<TenantPage> {
    return this.#query('/v1/tenants', {}, signal);
  }

  /** Runs and tokens by tenant, UTC day, agent and model, from all pages. A key reads only its own tenant. */
  async usage({ tenant = '', from = '', to = '', signal }: UsageOptions = {}): Promise<{ rows: UsageRow[] }> {
    const pages: UsagePage[] = [];
    let cursor: string | undefined = '';
    while (cursor !== undefined) {
      const path = `/v1/usage?${new URLSearchParams({ tenant, from, to, cursor }).toString()}`;
      pages.push((await this.#transport.requestJson<UsagePage>({ path, signal })).body);
      cursor = pages.at(-1)!.cursor;
    }
    return { rows: pages.flatMap(({ rows }) => rows) };
  }

  /** One page of the events of all sessions that the token may read. The service needs `feed` configured. */
  async events({ cursor = '', limit = 1000, signal }: FeedOptions = {}): Promise<FeedPage> {
    const path = `/v1/events?${new URLSearchParams({ cursor, limit: String(limit) }).toString()}`;
    return (await this.#transport.requestJson<FeedPage>({ path, signal })).body;
  }

  /**
   * As `events`, then each new event as it comes, until `signal` aborts. A page has one event, or none if only the
   * cursor has advanced. After a lost connection it resumes with no event missed or repeated.
   */
  async *follow({ cursor = '', signal }: FollowFeedOptions = {}): AsyncGenerator<FeedPage, void> {
    const getPath = (): string => `/v1/events?cursor=${encodeURIComponent(cursor)}`;
    for await (const { event, id, data } of this.#transport.followEvents(getPath, signal)) {
      cursor = id!;
      yield { events: event === 'cursor' ? [] : [JSON.parse(data) as FeedEvent], cursor };
    }
  }

  /** A short-lived token for a browser. It needs an access key. */
  async mintToken(body: TokenRequest, { signal }: CallOptions = {}): Promise<BrowserToken> {
    return (await this.#transport.requestJson<BrowserToken>({ method: 'POST', path: '/v1/tokens', body, signal })).body;
  }

  /** Makes no request: a session exists from its first message. `View` only types the results: the token decides them. */
  session<View extends ViewName = 'full'>(key: string): Session<View> {
    return new Session(this.#transport, key);
  }

  async #query<Body>(
    path: string,
    query: Record<string, string | number | undefined>,
    signal?: AbortSignal,
  ): Promise<Body> {
    const parameters = Object.entries(query).flatMap(([name, value = '']) =>
      value === '' ? [] : [[name, String(value)]],
    );
    const request = { path: `${path}?${new URLSearchParams(parameters).toString()}`, signal };
    return (await this.#transport.requestJson<Body>(request)).body;
  }

  async #processFailures(path: string, { signal, ...selection }: FailureSelection): Promise<FailureReport> {
    const postSelection = async (fields: object): Promise<FailureReport> =>
      (
        await this.#transport.requestJson<FailureReport>({
          method: 'POST',
          path,
          body: { ...selection, ...fields },
          signal,
        })
      ).body;
    // Fixed before the first change, so that a repeat after a lost response selects no retry that has failed since.
    const until = selection.until ?? (selection.dryRun ? undefined : (await postSelection({ dryRun: true })).until);
    const total = await postSelection({ until });
    const hasSeveralPages = total.cursor !== undefined;
    const addPage = async (): Promise<void> => {
      const report = await postSelection({ until: total.until, cursor: total.cursor });
      total.count += report.count;
      total.sessionCount += report.sessionCount;
      total.rejections.push(...report.rejections);
      total.cursor = report.cursor;
    };
    while (total.cursor) await addPage();
    if (!hasSeveralPages || selection.dryRun) return total;

    // A session that became active during a pass has moved ahead of the cursor, so passes repeat until one changes nothing.
    let previousCount: number;
    do {
      previousCount = total.count;
      // Each pass reports the sessions that still reject.
      total.rejections = [];
      do await addPage();
      while (total.cursor);
    } while (total.count > previousCount);
    return total;
  }
}
