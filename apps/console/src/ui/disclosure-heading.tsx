import type { VNode } from 'preact';

interface Props {
  title: string;
  isExpanded: boolean;
  onToggle: () => void;
}

/** The heading of a card that collapses. */
export const DisclosureHeading = ({ title, isExpanded, onToggle }: Props): VNode => (
  <h2 class="disclosure">
    <button class="ghost" aria-expanded={isExpanded} onClick={onToggle}>
      {title}
    </button>
  </h2>
);
