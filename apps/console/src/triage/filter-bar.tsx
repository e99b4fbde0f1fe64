import type { ComponentChildren, RefObject, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { client } from '../api-client.js';
import { updateFilter, type ListFilter } from '../routes.js';

/** The server's limit. */
const MAX_FILTER_CHARS = 256;
/** Empty unless the deployment has named agents. */
const AGENT_NAMES = document.body.dataset.agents?.split(' ') ?? [];

interface Props {
  filter: ListFilter;
  /** Called for Enter in the search box. */
  onSubmit?: () => void;
  /** Further controls. */
  children?: ComponentChildren;
}

/** Edits the filter in the URL. */
export function FilterBar({ filter: { search = '', tenant = '', agent = '' }, onSubmit, children }: Props): VNode {
  const searchInputRef = useSlashToFocus();
  const [tenantNames, setTenantNames] = useState<string[]>([]);
  // They are only suggestions, so an error leaves them as they are.
  const loadTenantNames = (): void =>
    void client.listTenants().then(
      ({ tenants }) => setTenantNames(tenants.map(({ name }) => name)),
      () => {},
    );
  const agentNames = [...new Set([...AGENT_NAMES, agent])].filter(Boolean);

  return (
    <search class="filter-bar">
      <input
        ref={searchInputRef}
        type="search"
        aria-label="Search sessions"
        aria-keyshortcuts="/"
        placeholder="Search by key or sender ( / )"
        maxLength={MAX_FILTER_CHARS}
        value={search}
        onInput={({ currentTarget }) => updateFilter({ search: currentTarget.value })}
        onKeyDown={({ key }) => key === 'Enter' && onSubmit?.()}
      />
      {children}
      <input
        aria-label="Tenant"
        placeholder="Any tenant"
        list="tenant-names"
        maxLength={MAX_FILTER_CHARS}
        value={tenant}
        onFocus={loadTenantNames}
        onInput={({ currentTarget }) => updateFilter({ tenant: currentTarget.value })}
      />
      <datalist id="tenant-names">
        {tenantNames.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      {agentNames.length > 0 && (
        <select
          aria-label="Agent"
          value={agent}
          onChange={({ currentTarget }) => updateFilter({ agent: currentTarget.value })}
        >
          <option value="">Any agent</option>
          {agentNames.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </search>
  );
}

function useSlashToFocus(): RefObject<HTMLInputElement | null> {
  const ref = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => {
      if (event.key !== '/' || document.activeElement?.matches('input, textarea')) return;
      event.preventDefault();
      ref.current?.select();
    };
    document.addEventListener('keydown', listener);
    return () => document.removeEventListener('keydown', listener);
  }, []);
  return ref;
}
