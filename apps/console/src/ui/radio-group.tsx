import type { VNode } from 'preact';
import { useId } from 'preact/hooks';

interface Props<Option> {
  label: string;
  options: readonly Option[];
  value: Option | undefined;
  onChange: (option: Option) => void;
}

export function RadioGroup<Option extends string>({ label, options, value, onChange }: Props<Option>): VNode {
  const name = useId();
  return (
    <div class="radio-group" role="radiogroup" aria-label={label}>
      {options.map((option) => (
        <label key={option} data-tone={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {option}
        </label>
      ))}
    </div>
  );
}
