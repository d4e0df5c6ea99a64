/* The verdict on top, and the wiring of the views. */
/* global Timeline, Scatter, Flame, FindingTable, drawDetail, addressOf, subjectOf, report,
   findings, holders, sum, state, VIEWS, OPENING, onChange, change, choose, isInView, element,
   button, byId, roving, holdingStill, formatAmount, counted */
'use strict';

function drawHeadline() {
  document.title = report.answer;
  byId('trust').textContent = report.trust;
  byId('answer').textContent = report.answer;
  byId('answer').classList.toggle('leak', report.state === 'leak');
  byId('notes').append(...report.notes.map((note) => element('p', '', note)));
  byId('warnings').hidden = report.warnings.length === 0;
  byId('warnings').append(
    ...report.warnings.map((warning) => element('p', '', element('b', '', 'Warning: '), warning)));
}

function viewButton([name, passes]) {
  const held = holders.filter(passes);
  const made = button(name, () => change({view: state.view === name ? 'all' : name}),
    element('span', `verdict ${name}`, name), element('b', '', formatAmount(sum(held, 'bytes'))),
    element('span', 'muted', counted(sum(held, 'count'), 'finding')));
  made.disabled = held.length === 0;
  if (name === 'growing') made.title = 'The leaks, and what is undecided but may well be one';
  return made;
}

function addViewButtons() {
  const buttons = [...VIEWS].map(viewButton);
  byId('verdicts').append(...buttons);
  onChange(['view'], () => {
    const pressed = buttons.find((each) => each.dataset.key === state.view);
    for (const each of buttons) each.setAttribute('aria-pressed', each === pressed);
    roving(byId('verdicts'), buttons.filter((each) => !each.disabled), pressed);
  });
}

function wireScaleButtons() {
  for (const toggle of document.querySelectorAll('.scale')) {
    toggle.onclick = () => holdingStill(toggle,
      () => change({scalesToChoice: !state.scalesToChoice, zoom: null}));
    onChange(['choice', 'scalesToChoice'], () => {
      toggle.hidden = !state.choice;
      toggle.setAttribute('aria-pressed', state.scalesToChoice);
    });
  }
}

/* The button is never disabled outright, since that would take the focus from it. */
function wireReset() {
  const keys = Object.keys(OPENING);
  byId('reset').onclick = () => change(OPENING);
  onChange(keys, () => byId('reset').setAttribute(
    'aria-disabled', keys.every((key) => state[key] === OPENING[key])));
  addEventListener('keydown', (event) => {
    // In a field with text, the browser clears that.
    if (event.key !== 'Escape' || (event.target.matches('input') && event.target.value)) return;
    holdingStill(event.target, () => (state.choice ? choose(null) : change(OPENING)));
  });
}

/* So that a link to the page can point at a finding. */
function keepChoiceInAddress() {
  if (state.choice === subjectOf(location.hash)) return;
  try {
    history.replaceState(null, '', addressOf(state.choice));
  } catch (refusal) {
    // A sandboxed preview has no address to change.
  }
}

function linkedState() {
  const choice = subjectOf(location.hash);
  return {choice, zoom: null, view: choice && !isInView(choice) ? 'all' : state.view};
}

function start() {
  drawHeadline();
  addViewButtons();
  wireScaleButtons();
  wireReset();
  onChange(['choice', 'view'], drawDetail);
  byId('timeline').hidden = !report.hasTimes;
  if (report.hasTimes) new Timeline(byId('timeline'));
  for (const id of ['scatter', 'flame', 'findings']) byId(id).hidden = findings.length === 0;
  if (findings.length > 0) {
    new FindingTable();
    new Scatter(byId('scatter'));
    new Flame();
  }
  onChange(['choice'], keepChoiceInAddress);
  change(linkedState());

  const restyle = () => change({look: state.look + 1});
  // Not the window's size: a scroll bar that appears also narrows the charts.
  new ResizeObserver(restyle).observe(byId('bar'));
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', restyle);
  addEventListener('hashchange', () => change(linkedState()));
}

start();
