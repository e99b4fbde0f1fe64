import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';

const STORAGE_KEY = 'steerq.theme';

/** The system's theme applies until this button is pressed. */
export function ThemeButton(): VNode {
  const [theme, setTheme] = useState(() => localStorage.getItem(STORAGE_KEY) ?? '');
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = theme;
    localStorage.setItem(STORAGE_KEY, theme);
  }, [theme]);
  const isDark = (): boolean => (theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches);
  const label = 'Switch between light and dark';

  return (
    <button class="ghost icon" title={label} aria-label={label} onClick={() => setTheme(isDark() ? 'light' : 'dark')}>
      <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
      </svg>
    </button>
  );
}
