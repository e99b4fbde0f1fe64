import type { ComponentChildren, VNode } from 'preact';

export const EmptyState = ({ title, children }: { title: string; children?: ComponentChildren }): VNode => (
  <div class="empty-state">
    <strong>{title}</strong>
    <p>{children}</p>
  </div>
);

export const ErrorAlert = ({ error }: { error?: Error }): VNode | null =>
  error ? (
    <p class="failure" role="alert">
      {error.message}
    </p>
  ) : null;

/** A mode, a status or an outcome. The style sheet gives each its colour. */
export const Tag = ({ tone, children = tone }: { tone: string; children?: ComponentChildren }): VNode => (
  <span class="tag" data-tone={tone}>
    {children}
  </span>
);
