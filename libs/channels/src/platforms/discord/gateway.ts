import { GatewayIntentBits, type GatewayDispatchPayload } from '@discordjs/core';
import type { REST } from '@discordjs/rest';
import { CloseCodes, WebSocketManager, WebSocketShardEvents, type SessionInfo } from '@discordjs/ws';
import { readProxyServers } from '#libs/common';
import { DeliveryError } from '../../errors.js';
import type { ConnectionContext } from '../platform.js';
import { waitUntilClosed } from '../platform.utils.js';
import { WebSocketRelay } from './websocket-relay.js';

const { GuildMessages, DirectMessages, MessageContent } = GatewayIntentBits;

type SessionsByShard = Record<number, SessionInfo | null>;

/**
 * Holds the gateway's socket. Discord has no acknowledgements, but replays the dispatches after the sequence number that
 * a client resumes from. So the checkpoint advances only past stored dispatches, and the next connection resumes there.
 */
export async function runGatewayConnection(
  { token, rest }: { token: string; rest: REST },
  { checkpoint, signal }: ConnectionContext,
  handleDispatch: (dispatch: GatewayDispatchPayload) => Promise<void>,
): Promise<void> {
  const receivedSessions = JSON.parse((await checkpoint.loadPosition()) ?? '{}') as SessionsByShard;
  const storedSessions = { ...receivedSessions };
  let pendingWrites: Promise<unknown> = Promise.resolve();
  let isOpen = true;
  const saveCheckpoint = (): void => {
    if (isOpen) checkpoint.savePosition(JSON.stringify(storedSessions));
  };

  using relay = readProxyServers().length > 0 ? await WebSocketRelay.startRelay() : undefined;
  // A stored session has Discord's own URL, because the relay's is valid only for this connection.
  const getSession = (shard: number): SessionInfo | null =>
    mapResumeUrl(receivedSessions[shard], (url) => relay?.getClientUrl(url));

  const gateway = new WebSocketManager({
    token,
    rest,
    intents: GuildMessages | DirectMessages | MessageContent,
    // A shard that is between two attempts ignores `destroy`. It calls this before it connects, so this never resolves.
    retrieveSessionInfo: (shard) => (isOpen ? getSession(shard) : new Promise<never>(() => {})),
    updateSessionInfo: (shard, session) =>
      void (receivedSessions[shard] = mapResumeUrl(session, (url) => relay?.findTargetUrl(url))),
  });
  if (relay) connectThroughRelay(gateway, relay);
  try {
    await waitUntilClosed(signal, (_, onError) => {
      gateway.on(WebSocketShardEvents.Dispatch, (dispatch, shard) => {
        const session = receivedSessions[shard] ? { ...receivedSessions[shard], sequence: dispatch.s } : null;
        pendingWrites = Promise.all([pendingWrites, handleDispatch(dispatch)]).then(() => {
          storedSessions[shard] = session;
          saveCheckpoint();
        });
        pendingWrites.catch(onError);
      });
      gateway.on(WebSocketShardEvents.HeartbeatComplete, saveCheckpoint);
      gateway.on(WebSocketShardEvents.Error, ({ message }) =>
        onError(new DeliveryError(`Discord: ${message}`, { isPermanent: true })),
      );
      // After a network error the SDK would start a new session, and miss the dispatches in between.
      gateway.on(WebSocketShardEvents.SocketError, onError);
      if (relay) relay.onError = onError;
      gateway.connect().catch(onError);
    });
  } finally {
    isOpen = false;
    // A normal close would end the session.
    Promise.resolve(gateway.destroy({ code: CloseCodes.Resuming })).catch(() => {});
  }
}

function connectThroughRelay(gateway: WebSocketManager, relay: WebSocketRelay): void {
  const fetchInformation = gateway.fetchGatewayInformation.bind(gateway);
  gateway.fetchGatewayInformation = async (force) => {
    const information = await fetchInformation(force);
    return { ...information, url: relay.getClientUrl(information.url) };
  };
}

function mapResumeUrl(
  session: SessionInfo | null | undefined,
  mapUrl: (url: string) => string | undefined,
): SessionInfo | null {
  return session ? { ...session, resumeURL: mapUrl(session.resumeURL) ?? session.resumeURL } : null;
}
