/* All about the chosen finding or site, and the address that names it. */
/* global report, findings, labelOf, state, choose, isInView, verdictLabel, element, button, byId,
   swatch, keepingFocus, formatAmount, formatCount, formatSizes, counted */
/* exported drawDetail, addressOf, subjectOf */
'use strict';

/* A site that was split by size is in two findings, so its address names the finding too. */
function addressOf(subject) {
  const page = location.href.split('#')[0];
  if (!subject) return page;
  const {finding} = subject;
  return `${page}#${finding.id}${subject === finding ? '' : `/${subject.id}`}`;
}

/* The id of a site will do by itself, since other formats print those. */
function subjectOf(hash) {
  const [first, second = first] = hash.slice(1).split('/');
  const named = findings.find((finding) => finding.id === first);
  if (named && !hash.includes('/')) return named;
  const site = (named ? [named] : findings).flatMap((finding) => finding.sites).find(
    ({id}) => id === second);
  if (!site) return named || null;
  return site.finding.siteCount > 1 ? site : site.finding;
}

/* A finding of one site has that site's whole stack. */
function stackOwner(subject) {
  return subject === subject.finding && subject.siteCount === 1 ? subject.sites[0] : subject;
}

function listFacts(subject) {
  const {frees, allocations} = subject;
  const unfreed = formatAmount(subject.bytes) +
    (report.hasSizes ? ` in ${counted(subject.blocks, 'block')}` : '');
  const facts = [
    ['Scan', subject.reach],
    ['Growth', subject.growth],
    ['Each cycle', subject.perCycle],
    ['Period', subject.period],
    ['Unfreed', unfreed],
    ['Of that', subject.ended > 0 && `${formatAmount(subject.ended)} ended with child processes`],
    ['Block size', report.hasSizes && formatSizes(subject)],
    ['Freed', frees !== null && `${formatCount(frees)} of ${formatCount(allocations)}`],
    ['Runtime', stackOwner(subject).runtime],
    ['Types of that size', subject.types.join(', ')],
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

/* Each is a frame, or a remark. */
function stackLines({stack, folds, isCut}) {
  const lines = stack.flatMap(
    (frame, at) => [frame, ...folds.filter(([last]) => last === at).map(describeFold)]);
  return isCut ? [...lines, 'the recorded stack ends here'] : lines;
}

function sharedCaption({siteCount}) {
  return `The frames that its ${counted(siteCount, 'site')} share:`;
}

function stackText(subject) {
  const lines = stackLines(stackOwner(subject)).map((line) => (line.name === undefined
    ? `  (${line})`
    : `${line.name}${line.place && `  ${line.place}`}${line.isInlined ? ' (inlined)' : ''}`));
  if (subject.siteCount > 1) lines.unshift(sharedCaption(subject));
  const title = [labelOf(subject), subject.verdict, subject.growth || formatAmount(subject.bytes)];
  return `${[title.join('  '), ...lines].join('\n    ')}\n`;
}

function listFrames(described) {
  const items = stackLines(described).map((line) => {
    if (line.name === undefined) return element('li', '', element('i', 'muted', line));
    const name = Object.assign(element('span', '', line.name), {title: line.wholeName});
    const place = [line.isInlined && 'inlined', line.place].filter(Boolean).join(', ');
    return element('li', line === described.owner ? 'owner' : '', name,
      element('span', 'muted', place));
  });
  if (described.library > 0) {
    const folded = items.splice(1, described.library);
    items.splice(1, 0, element('li', '', element('details', '',
      element('summary', 'muted', counted(folded.length, 'library frame')),
      element('ol', '', ...folded))));
  }
  return element('ol', 'code', ...items);
}

/* A page that is served without TLS has no navigator.clipboard, and a frame may be denied it. */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch (refusal) {
    const field = element('textarea', 'offstage', text);
    let isCopied = false;
    keepingFocus(() => {
      document.body.append(field);
      field.select();
      isCopied = document.execCommand('copy');
      field.remove();
    });
    return isCopied;
  }
}

function listActions(subject) {
  const status = element('output', 'muted');
  const copier = (what, text) => button(`copy ${what}`, async () => {
    status.textContent = await copy(text) ? `Copied the ${what}.` : 'The browser refused to copy.';
  }, `Copy ${what}`);
  return element('div', 'actions', copier('stack', stackText(subject)),
    copier('link', addressOf(subject)),
    ...state.choice ? [button('clear', () => choose(null), 'Clear')] : [], status);
}

/* Shows the first finding until something is chosen. */
function drawDetail() {
  const subject = state.choice || findings.find(isInView);
  if (!subject) {
    byId('detail').replaceChildren(element('p', 'muted', 'No finding to show.'));
    return;
  }
  const {finding, evidence, siteCount} = subject;
  const isSite = subject !== finding;
  const label = element('p', '', swatch(finding.color), `#${finding.index + 1} `,
    verdictLabel(finding), element('span', 'muted', isSite ? ' · site ' : ' · finding ',
      element('span', 'code', subject.id)));
  const sentence = isSite ? `One of ${counted(finding.siteCount, 'site')} of ${labelOf(finding)}.`
    : `${evidence.charAt(0).toUpperCase()}${evidence.slice(1)}.`;
  byId('detail').replaceChildren(label, element('h2', '', subject.name), element('p', '', sentence),
    listFacts(subject), listActions(subject),
    ...siteCount > 1 ? [element('p', 'shared muted', sharedCaption(subject))] : [],
    listFrames(stackOwner(subject)));
}
