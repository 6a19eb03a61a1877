import { Filter } from 'lucide-react';
import type { ReactNode } from 'react';
import { describeNarrowing } from '../../../profile/narrowing-fields.ts';
import { Chip, CommitInput, type Option, Segmented, Select } from '../../components/controls.tsx';
import { Popover } from '../../components/popover.tsx';
import { useApi } from '../../lib/api.ts';
import { splitName } from '../../lib/frame-names.ts';
import { change, useParameter } from '../../lib/location.ts';
import { reshape, type Selection } from '../../lib/use-selection.ts';
import { BY_POOL } from '../../timeline/timeline-series.ts';

const PACKAGES_STORAGE_KEY = 'fleetflame.own';
const MAX_POOLS = 200;

/** They count only once they are in the URL, so that a link shows others the same and Back undoes them. */
export function rememberedPackages(): string {
  return localStorage.getItem(PACKAGES_STORAGE_KEY) ?? '';
}

export function OwnPackagesInput({ id, selection }: { id: string; selection: Selection }): ReactNode {
  function commit(ownPackages: string): void {
    localStorage.setItem(PACKAGES_STORAGE_KEY, ownPackages);
    reshape({ ownPackages, own: selection.own ? 'true' : undefined });
  }
  return (
    <CommitInput id={id} placeholder="Guessed; try com.acme" value={selection.ownPackages ?? ''} onCommit={commit} />
  );
}

function PoolSelect({ selection: { query, from, to, pool = '' } }: { selection: Selection }): ReactNode {
  const pools = useApi('timeline', { query, from, to, splitBy: BY_POOL, points: 1, limit: MAX_POOLS }).data?.series;
  const options = (pools ?? []).flatMap(({ name }): Option[] => (name ? [[name, name]] : []));
  return (
    <Select
      label="Thread pool"
      value={pool}
      options={[['', 'All'], ...options]}
      onChange={(name) => reshape({ pool: name })}
    />
  );
}

/** The controls that narrow every view of the page, and its export. */
export function NarrowingControls({ selection }: { selection: Selection }): ReactNode {
  const { own, ownPackages, focus = '', hide = '' } = selection;
  return (
    <>
      <button
        type="button"
        className="toggle"
        aria-pressed={!!own}
        title="Charge each sample to its deepest frame of your own code"
        onClick={() =>
          reshape(own ? { own: undefined } : { own: 'true', ownPackages: ownPackages ?? rememberedPackages() })
        }
      >
        Own code
      </button>
      <Popover
        label="Narrow"
        button={
          <>
            <Filter />
            Narrow
          </>
        }
      >
        {() => (
          <div className="form panel-form">
            <PoolSelect selection={selection} />
            <label htmlFor="focus">
              Focus on a function
              <CommitInput
                id="focus"
                className="mono"
                placeholder="com.shop.Cart.price"
                value={focus}
                onCommit={(text) => reshape({ focus: text })}
              />
              <span className="note">Its full name. Only the stacks that hold it are kept.</span>
            </label>
            <label htmlFor="hide">
              Hide frames that match
              <CommitInput
                id="hide"
                className="mono"
                placeholder="^java\.|reflect"
                value={hide}
                onCommit={(text) => reshape({ hide: text })}
              />
              <span className="note">An RE2 pattern. Their self weight goes to their callers.</span>
            </label>
            <label htmlFor="own-packages">
              Your packages
              <OwnPackagesInput id="own-packages" selection={selection} />
              <span className="note">The prefixes that count as own code, parted by commas.</span>
            </label>
          </div>
        )}
      </Popover>
    </>
  );
}

/** The narrowing in force, and what shares are of. */
export function NarrowingChips({ selection }: { selection: Selection }): ReactNode {
  const { pool, focus, own, ownPackages } = selection;
  const inForce = describeNarrowing(selection);
  const share = useParameter('share');
  if (inForce.length === 0) return null;
  return (
    <fieldset className="toolbar" aria-label="Narrowing">
      {inForce.map(({ name, label, value }) => (
        <Chip
          key={name}
          label={label}
          value={name === 'focus' ? splitName(value, 'unknown').short : value}
          onRemove={() => reshape({ [name]: undefined })}
        />
      ))}
      {own && !ownPackages && <span className="note">If the guess is wrong, name your packages under Narrow.</span>}
      {(pool || focus) && (
        <Segmented
          label="Shares"
          value={share}
          options={[
            ['', focus ? '% of focus' : '% of pool'],
            ['whole', '% of whole'],
          ]}
          onChange={(value) => change({ share: value })}
        />
      )}
    </fieldset>
  );
}

/** The weight that a view's shares are of: what the narrowing leaves, unless the URL asks for the whole. */
export function useShareBase(): (answer: { total: number; selectionTotal?: number }) => number {
  const isOfWhole = useParameter('share') === 'whole';
  return ({ total, selectionTotal = total }) => (isOfWhole ? selectionTotal : total);
}
