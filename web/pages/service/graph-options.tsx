import { Keyboard, SlidersHorizontal } from 'lucide-react';
import type { ReactNode } from 'react';
import { Segmented, Select } from '../../components/controls.tsx';
import { Popover } from '../../components/popover.tsx';
import { change, useParameters } from '../../lib/location.ts';

const KEYS = {
  '↑ ↓': 'Caller, widest callee',
  '← →': 'Neighbours in the row',
  Enter: 'Zoom to the frame',
  Backspace: 'Zoom out one frame',
  Esc: 'Reset the zoom',
  '/': 'Search',
  'n N': 'Next, previous match',
  f: 'Focus on the function',
  h: 'Hide the function',
  i: 'Invert',
  r: 'Fold recursion',
  c: "Copy the function's name",
};

export function KeyHelp(): ReactNode {
  return (
    <Popover label="Keys" className="icon quiet with-keyboard" button={<Keyboard />}>
      {() => (
        <dl className="keys">
          {Object.entries(KEYS).map(([keys, meaning]) => (
            <div key={keys}>
              <dt>
                {keys.split(' ').map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </dt>
              <dd>{meaning}</dd>
            </div>
          ))}
        </dl>
      )}
    </Popover>
  );
}

export function GraphOptions(): ReactNode {
  const parameters = useParameters();
  const value = (name: string): string => parameters.get(name) ?? '';
  return (
    <Popover
      label="Graph options"
      button={
        <>
          <SlidersHorizontal />
          Options
        </>
      }
    >
      {() => (
        <div className="form panel-form">
          <label className="check">
            <input
              type="checkbox"
              checked={!!value('fold')}
              onChange={(event) => change({ fold: event.target.checked ? '1' : undefined, zoom: undefined })}
            />
            Fold recursion
          </label>
          <label className="check">
            <input
              type="checkbox"
              checked={value('threads') !== '0'}
              onChange={(event) => change({ threads: event.target.checked ? undefined : '0', zoom: undefined })}
            />
            Split by thread pool
          </label>
          <Segmented
            label="Colour"
            value={value('color')}
            options={[
              ['', 'Colour by package'],
              ['kind', 'By frame kind'],
            ]}
            onChange={(color) => change({ color })}
          />
          <Select
            label="Detail"
            value={value('nodes')}
            options={[
              ['', 'Normal'],
              ['50000', '50,000 frames'],
              ['250000', '250,000 frames'],
            ]}
            onChange={(nodes) => change({ nodes })}
          />
        </div>
      )}
    </Popover>
  );
}
