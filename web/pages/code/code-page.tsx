import type { ReactNode } from 'react';
import { QueryBar } from '../../components/query-bar.tsx';
import { useTitle } from '../../lib/hooks.ts';
import { CostByLabel } from './cost-by-label.tsx';
import { Libraries } from './libraries.tsx';
import { Sightings } from './sightings.tsx';

export function CodePage(): ReactNode {
  useTitle('What code runs here');
  return (
    <>
      <QueryBar />
      <div className="code-page fill">
        <Libraries />
        <Sightings />
        <CostByLabel />
      </div>
    </>
  );
}
