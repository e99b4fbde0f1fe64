import axe from 'axe-core';
import type { Page } from 'playwright-core';

/** Runs all of axe-core's default rules in the light and the dark theme, and returns one line for each violating element. */
export async function findAccessibilityViolations(page: Page): Promise<string[]> {
  // Unlike a script element, `evaluate` is not subject to the page's Content-Security-Policy.
  await page.evaluate(axe.source);
  const lines: string[] = [];
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>(`axe.run({ resultTypes: ['violations'] })`);
    for (const { id, nodes } of violations)
      lines.push(...nodes.map(({ html, failureSummary }) => `${colorScheme}, ${id}: ${html} ${failureSummary}`));
  }
  return lines;
}
