import { createRoot } from 'react-dom/client';
import { printable } from '../../profile/printable.ts';
import type { ExportedPage } from '../../services/query/api/export-schema.ts';
import { followTheme } from '../lib/theme.ts';
import { ExportPage } from './export-page.tsx';
import '../styles/base.css';
import '../styles/narrow.css';

const page: ExportedPage = JSON.parse(document.getElementById('profile')?.textContent ?? '');
document.title = `${printable(page.query)} · Fleetflame`;
followTheme();
createRoot(document.getElementById('root') as HTMLElement).render(<ExportPage page={page} />);
