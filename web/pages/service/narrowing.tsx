import type { ReactNode } from 'react';
import { Chip, Segmented } from '../../components/controls.tsx';
import { change, useParameter } from '../../lib/location.ts';

/** The thread pool that the page is narrowed to, if any, and what its shares are of. */
export function PoolFilter(): ReactNode {
  const pool = useParameter('pool');
  const share = useParameter('share');
  if (!pool) return null;
  return (
    <>
      <Chip label="Pool" value={pool} onRemove={() => change({ pool: undefined, share: undefined, zoom: undefined })} />
      <Segmented
        label="Shares"
        value={share}
        options={[
          ['', '% of pool'],
          ['whole', '% of whole'],
        ]}
        onChange={(value) => change({ share: value })}
      />
    </>
  );
}
