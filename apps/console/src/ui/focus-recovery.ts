/** When the focused element is removed or disabled, moves the focus to its nearest remaining ancestor, not to the body. */
export function startFocusRecovery(): void {
  /** The element that last had the focus, then its ancestors below the body. */
  let focusPath: HTMLElement[] = [];
  document.addEventListener('focusin', (event) => {
    focusPath = event
      .composedPath()
      .filter((target) => target instanceof HTMLElement && target.matches('body *')) as HTMLElement[];
  });

  new MutationObserver(() => {
    const [element, ...ancestors] = focusPath;
    if (!element || (element.isConnected && !element.matches(':disabled'))) return;
    focusPath = [];
    for (const candidate of [...ancestors, document.querySelector('main')]) {
      if (!candidate?.checkVisibility()) continue;
      if (!candidate.hasAttribute('tabindex')) candidate.tabIndex = -1;
      return candidate.focus({ preventScroll: true });
    }
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ['disabled'] });
}
