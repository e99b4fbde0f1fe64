import type { ComponentChildren, VNode } from 'preact';
import { getSessionApprovals } from '#libs/session';
import { useAction } from '../hooks.js';
import { getItemId } from '../model/timeline-items.js';
import { Timeline } from '../timeline/timeline.js';
import { ApprovalCard } from '../ui/approval-card.js';
import { ErrorAlert } from '../ui/notices.js';
import { BackgroundList } from './background-list.js';
import { Chat } from './chat.js';
import { FailureList } from './failure-list.js';
import { ItemDetails } from './item-details.js';
import { useSelection } from './selection.js';
import type { FollowedLog } from './use-session-log.js';
import { WaitingList } from './waiting-list.js';

interface Props extends Pick<FollowedLog, 'log' | 'loadEarlierEvents'> {
  /** Shown in the chat, after its entries. */
  placeholder: ComponentChildren;
  composer: ComponentChildren;
}

/** The chat comes first in the tab order, and the style sheet puts the timeline above it. */
export function Conversation({ placeholder, composer, ...logProps }: Props): VNode {
  const { log } = logProps;
  const decision = useAction();
  const selection = useSelection(log.timeline);
  const { selectedItem, onSelect } = selection;
  return (
    <div class="conversation">
      <Chat placeholder={placeholder} composer={composer} {...logProps} {...selection} />
      <div class="side-panel">
        <ErrorAlert error={decision.error} />
        {getSessionApprovals(log.state).map((approval) => (
          <ApprovalCard key={approval.seq} sessionKey={log.session.key} approval={approval} action={decision} />
        ))}
        {selectedItem && (
          <ItemDetails
            key={getItemId(selectedItem)}
            log={log}
            item={selectedItem}
            onClose={() => onSelect(undefined)}
          />
        )}
        <FailureList log={log} />
        <BackgroundList log={log} />
        <WaitingList log={log} />
      </div>
      <Timeline {...logProps} {...selection} />
    </div>
  );
}
