/* The verdict on top, and the wiring of the views. */
/* global Timeline, Scatter, Flame, SiteTable, drawDetail, report, sites, state, onChange, change,
   choose, element, byId, formatAmount, counted */
'use strict';

function drawHeadline() {
  const [, answer, rest] = report.answer.match(/^(.*?\.(?= |$)|.*) ?(.*)$/);
  document.title = `${report.trust.split('  ')[0]}: ${answer}`;
  byId('trust').textContent = report.trust.split('  ').join('  ·  ');
  byId('answer').textContent = answer;
  byId('answer').classList.toggle('leak', sites.some((site) => site.verdict === 'leak'));
  byId('notes').append(...[rest, ...report.notes].map((note) => element('p', '', note)));
  byId('warnings').hidden = report.warnings.length === 0;
  byId('warnings').append(
    ...report.warnings.map((warning) => element('p', '', element('b', '', 'Warning: '), warning)));
}

function verdictButton({name, sites: count, bytes}) {
  const button = element('button', '', element('span', `verdict ${name}`, name),
    element('b', '', formatAmount(bytes)), element('span', 'muted', counted(count, 'site')));
  button.disabled = count === 0;
  button.title = `Show only the ${name} sites`;
  button.onclick = () => change({verdict: state.verdict === name ? null : name, site: null});
  onChange(['verdict'], () => button.setAttribute('aria-pressed', state.verdict === name));
  return button;
}

function siteInAddress() {
  return sites.find((site) => `#${site.id}` === location.hash) || null;
}

/* The address names the chosen site, so that a link to the page can point at one. */
function keepSiteInAddress() {
  if (state.site === siteInAddress()) return;
  try {
    history.replaceState(null, '', state.site ? `#${state.site.id}` : location.href.split('#')[0]);
  } catch (refusal) {
    // A sandboxed preview has no address to change.
  }
}

function start() {
  drawHeadline();
  byId('verdicts').append(...report.verdicts.map(verdictButton));
  byId('timeline').hidden = !report.hasTimes;
  if (report.hasTimes) new Timeline(byId('timeline'));
  for (const id of ['scatter', 'flame', 'sites']) byId(id).hidden = sites.length === 0;
  if (sites.length > 0) {
    new Scatter(byId('scatter'));
    new Flame();
    new SiteTable();
  }
  onChange(['site', 'verdict'], drawDetail);
  onChange(['site'], keepSiteInAddress);
  change({site: siteInAddress(), verdict: null});

  const restyle = () => change({look: state.look + 1});
  // Not the window's size: a scroll bar that appears also narrows the charts.
  new ResizeObserver(restyle).observe(byId('verdicts'));
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', restyle);
  addEventListener('hashchange', () => choose(siteInAddress()));
  addEventListener('keydown', (event) => {
    if (event.key === 'Escape' && event.target !== byId('search')) {
      change({site: null, verdict: null, span: null});
    }
  });
}

start();
