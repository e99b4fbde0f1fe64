import type { ComponentChildren, Ref, VNode } from 'preact';

interface Props {
  label: string;
  submitLabel: string;
  text: string;
  onInput: (text: string) => void;
  /** It is not called while `text` is blank. */
  onSubmit: () => void;
  textareaRef?: Ref<HTMLTextAreaElement>;
  /** Further buttons. */
  children?: ComponentChildren;
}

/** Enter submits, and Shift+Enter breaks the line. */
export const TextForm = ({ label, submitLabel, text, onInput, onSubmit, textareaRef, children }: Props): VNode => (
  <form
    class="text-form"
    onSubmit={(event) => {
      event.preventDefault();
      if (text.trim()) onSubmit();
    }}
  >
    <textarea
      ref={textareaRef}
      rows={1}
      dir="auto"
      aria-label={label}
      placeholder={label}
      value={text}
      onInput={(event) => onInput(event.currentTarget.value)}
      onKeyDown={(event) => {
        if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
        event.preventDefault();
        if (!event.repeat) event.currentTarget.form!.requestSubmit();
      }}
    />
    {children}
    <button class="primary" disabled={!text.trim()}>
      {submitLabel}
    </button>
  </form>
);
