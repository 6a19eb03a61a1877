-- The sums and maxima of the signals of a row's windows, as store/codecs/signals.ts lays them out, or null if those
-- have none. A window's own signals are in its segment's directory.
alter table summaries add signals bytea;
alter table instance_totals add signals bytea;
