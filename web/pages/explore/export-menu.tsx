import { Download } from 'lucide-react';
import type { ReactNode } from 'react';
import { Popover } from '../../components/popover.tsx';
import { apiUrl } from '../../lib/api.ts';
import { useSelection } from '../../lib/selection.ts';

const FORMATS = {
  pprof: 'pprof',
  speedscope: 'speedscope',
  collapsed: 'Collapsed stacks',
  csv: 'Function table (CSV)',
};

export function ExportMenu(): ReactNode {
  const selection = useSelection();
  return (
    <Popover
      label="Export"
      button={
        <>
          <Download />
          Export
        </>
      }
    >
      {(close) => (
        <div className="menu">
          <p className="note">All that the query and range select</p>
          {Object.entries(FORMATS).map(([format, title]) => (
            <a key={format} href={apiUrl('export', { ...selection, format })} download onClick={close}>
              {title}
            </a>
          ))}
        </div>
      )}
    </Popover>
  );
}
