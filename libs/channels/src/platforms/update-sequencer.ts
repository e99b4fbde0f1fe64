import { KeyedMutex } from '../keyed-mutex.js';
import type { StoreUpdate, TranslateUpdate } from './platform.js';

/** Keeps each chat's updates in their order of arrival, although some need a lookup before they are translated. */
export class UpdateSequencer {
  private readonly mutex = new KeyedMutex();

  async storeInOrder(
    chat: string,
    storeUpdate: StoreUpdate,
    prepareUpdate: () => Promise<TranslateUpdate>,
  ): Promise<void> {
    // The mutex does not wait for the write, because a later `/stop` must be able to pass a blocked one.
    const { write } = await this.mutex.runExclusive(chat, async () => ({ write: storeUpdate(await prepareUpdate()) }));
    await write;
  }
}
