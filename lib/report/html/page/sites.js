/* The table of sites, and all about the chosen one. */
/* global report, sites, unlisted, state, onChange, choose, isShown, valueAt, colorOf, element,
   byId, swatch, formatAmount, formatCount, formatRate, counted, COLORED_SITES */
/* exported SiteTable, drawDetail */
'use strict';

const PAGE_ROWS = 100;
const SVG = 'http://www.w3.org/2000/svg';

function verdictLabel(site) {
  return element('span', `verdict ${site.verdict}`, site.verdict);
}

function sparkline(site) {
  const step = (report.end - report.start) / 72;
  const amounts = Array.from({length: 73},
    (_, x) => valueAt(site.history, report.start + x * step));
  const most = Math.max(1, ...amounts);
  const path = document.createElementNS(SVG, 'path');
  path.setAttribute('d',
    `M${amounts.map((amount, x) => `${x},${(17 - 16 * amount / most).toFixed(1)}`).join('L')}`);
  path.style.stroke = `var(${site.index < COLORED_SITES ? colorOf(site) : '--muted'})`;
  const picture = document.createElementNS(SVG, 'svg');
  picture.append(path);
  return picture;
}

const COLUMNS = [
  {title: '#', key: (site) => site.index, cell: (site) => String(site.index + 1), ascends: true},
  {
    title: 'Verdict',
    className: 'words',
    key: (site) => report.verdicts.findIndex((verdict) => verdict.name === site.verdict),
    cell: verdictLabel,
    ascends: true,
  },
  {
    title: 'Allocated in',
    className: 'name',
    key: (site) => site.name,
    cell: (site) => [swatch(colorOf(site)), element('span', 'code', site.name, ' ',
      element('span', 'muted', site.place))],
    ascends: true,
  },
  {title: 'Held', className: 'words wide', cell: sparkline, isAbsent: !report.hasTimes},
  {
    title: 'Growth',
    key: (site) => site.rate || 0,
    cell: (site) => (site.rate ? formatRate(site.rate) : ''),
  },
  {title: 'Unfreed', key: (site) => site.bytes, cell: (site) => formatAmount(site.bytes)},
  {
    title: 'Blocks',
    className: 'wide',
    key: (site) => site.blocks,
    cell: (site) => formatCount(site.blocks),
    isAbsent: !report.hasSizes,
  },
  {
    title: 'Allocations',
    className: 'wide',
    key: (site) => site.allocations,
    cell: (site) => formatCount(site.allocations),
  },
].filter((column) => !column.isAbsent);

class SiteTable {
  constructor() {
    this.column = COLUMNS[0];
    this.ascends = true;
    this.limit = PAGE_ROWS;
    this.headers = COLUMNS.map((column) => this.header(column));
    this.body = element('tbody');
    byId('table').append(element('thead', '', element('tr', '', ...this.headers)), this.body);
    byId('more').onclick = () => {
      this.limit += 5 * PAGE_ROWS;
      this.draw();
    };
    const rest = unlisted(null);
    byId('left-out').hidden = rest.sites === 0;
    byId('left-out').textContent = `Left out of this page: ${counted(rest.sites, 'more site')} ` +
      `holding ${formatAmount(rest.bytes)}. The JSON report has them all.`;
    onChange(['verdict'], () => this.draw());
    onChange(['site'], () => this.markChosen());
  }

  header(column) {
    const button = element('button', '', column.title);
    button.disabled = !column.key;
    button.onclick = () => {
      this.ascends = column === this.column ? !this.ascends : Boolean(column.ascends);
      this.column = column;
      this.draw();
    };
    return element('th', column.className, button);
  }

  row(site) {
    const row = element('tr', '', ...COLUMNS.map(
      (column) => element('td', column.className, ...[].concat(column.cell(site)))));
    row.tabIndex = 0;
    row.setAttribute('aria-current', site === state.site);
    row.onclick = () => choose(site === state.site ? null : site);
    row.onkeydown = (event) => {
      const targets = {ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Enter: row};
      const next = targets[event.key];
      if (!next) return;
      event.preventDefault();
      next.focus();
      next.click();
    };
    return row;
  }

  /* The chosen site has a row even when it is beyond the limit. */
  draw() {
    const {key} = this.column;
    const compare = (a, b) => Number(key(a) > key(b)) - Number(key(a) < key(b));
    const shown = sites.filter(isShown).sort(
      (a, b) => (this.ascends ? compare(a, b) : compare(b, a)) || a.index - b.index);
    const listed = shown.filter((site, at) => at < this.limit || site === state.site);
    this.rows = new Map(listed.map((site) => [site, this.row(site)]));
    this.body.replaceChildren(...this.rows.values());

    for (const header of this.headers) header.removeAttribute('aria-sort');
    this.headers[COLUMNS.indexOf(this.column)].setAttribute(
      'aria-sort', this.ascends ? 'ascending' : 'descending');
    byId('more').hidden = listed.length === shown.length;
    byId('listed').textContent = byId('more').hidden
      ? '' : `${formatCount(listed.length)} of ${formatCount(shown.length)}`;
  }

  /* Scrolls the table alone, so that the view that was clicked stays where it is. */
  markChosen() {
    if (state.site && !this.rows.has(state.site)) this.draw();
    for (const [site, row] of this.rows) row.setAttribute('aria-current', site === state.site);
    const row = this.rows.get(state.site);
    if (!row) return;
    const scroller = byId('table').parentElement;
    const top = row.offsetTop - scroller.scrollTop;
    if (top < row.offsetHeight || top + row.offsetHeight > scroller.clientHeight) {
      scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
    }
  }
}

function listFacts(site) {
  const {smallest, largest} = site;
  const sizes = smallest === largest
    ? counted(largest, 'byte') : `${formatAmount(smallest)} to ${formatAmount(largest)}`;
  const facts = [
    ['Growth', site.rate && formatRate(site.rate)],
    ['Each cycle', site.perCycle && formatAmount(site.perCycle)],
    ['Period', site.period && `${Number(site.period.toPrecision(3))} s`],
    ['Unfreed', report.hasSizes
      ? `${formatAmount(site.bytes)} in ${counted(site.blocks, 'block')}`
      : counted(site.blocks, 'handle')],
    ['Block size', report.hasSizes && sizes],
    ['Freed', `${formatCount(site.frees)} of ${formatCount(site.allocations)}`],
    ['Types of that size', site.types.join(', ')],
  ];
  return element('dl', '', ...facts.filter(([, value]) => value).flatMap(
    ([name, value]) => [element('dt', '', name), element('dd', '', value)]));
}

function describeFold([, length, repeats, more]) {
  const parts = [
    repeats > 1 && `the last ${counted(length, 'frame')}, ${counted(repeats, 'time')} in all`,
    more > 0 && `${counted(more, 'more call')} of the same functions`,
  ];
  return `recursion: ${parts.filter(Boolean).join('; ')}`;
}

function listFrames(site) {
  const aside = (text) => element('li', '', element('i', 'muted', text));
  const items = site.stack.flatMap((frame, at) => [
    element('li', frame.id === site.owner ? 'owner' : '', element('span', '', frame.name),
      element('span', 'muted', frame.isInlined ? `inlined, ${frame.place}` : frame.place)),
    ...site.folds.filter(([last]) => last === at).map(describeFold).map(aside),
  ]);
  if (!site.complete) items.push(aside('the recorded stack ends here'));
  return element('ol', 'code', ...items);
}

/* Shows the first site until one is chosen. */
function drawDetail() {
  const site = state.site || sites.find(isShown);
  if (!site) {
    byId('detail').replaceChildren(element('p', 'muted', 'No site to show.'));
    return;
  }
  const clear = element('button', '', 'Clear');
  clear.hidden = !state.site;
  clear.onclick = () => choose(null);
  const label = element('p', '', swatch(colorOf(site)), `#${site.index + 1} `, verdictLabel(site),
    element('span', 'muted', ' · site ', element('span', 'code', site.id)));
  const evidence = `${site.evidence.charAt(0).toUpperCase()}${site.evidence.slice(1)}.`;
  byId('detail').replaceChildren(element('div', 'heading', label, clear),
    element('h2', '', site.name), element('p', '', evidence), listFacts(site), listFrames(site));
}
