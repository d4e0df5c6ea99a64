/* The stacks merged by function name from the outermost caller down, as wide as what is unfreed. */
/* global sites, unlisted, state, onChange, choose, isShown, colorOf, element, byId, showTooltip,
   hideTooltip, formatAmount, counted */
/* exported Flame */
'use strict';

const ROW_PIXELS = 21;
const NARROWEST_PIXELS = 3;

function newNode(name, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return {name, parent, depth, bytes: 0, sites: [], below: new Map()};
}

function addPath(root, names, bytes, site) {
  const add = (node) => {
    node.bytes += bytes;
    if (site) node.sites.push(site);
    return node;
  };
  names.reduce((node, name) => {
    if (!node.below.has(name)) node.below.set(name, newNode(name, node));
    return add(node.below.get(name));
  }, add(root));
}

function mergeStacks() {
  const root = newNode(state.verdict ? `all ${state.verdict} sites` : 'all', null);
  for (const site of sites.filter(isShown)) {
    const names = site.stack.map((frame) => frame.name).reverse();
    addPath(root, names.length > 0 ? names : [site.name], site.bytes, site);
  }
  const rest = unlisted(state.verdict);
  if (rest.sites > 0) addPath(root, [`[${counted(rest.sites, 'more site')}]`], rest.bytes, null);
  return root;
}

/* The site that a frame stands for: its only one, or the first of those that end in it. */
function siteOf(node) {
  if (!node.parent) return null;
  return node.sites.length === 1 || node.below.size === 0 ? node.sites[0] : null;
}

/* A frame of one site has its color. A shared one has a tint of the chosen site's, or else of the
 * first that has a tenth of it. */
function paint(button, node) {
  if (!node.parent) return;
  const site = node.sites.includes(state.site)
    ? state.site : siteOf(node) || node.sites.find((each) => each.bytes >= node.bytes / 10);
  if (colorOf(site) === '--other') return;
  button.style.setProperty('--fill', `var(${colorOf(site)})`);
  button.classList.add(siteOf(node) ? 'colored' : 'tinted');
}

function percent(part, whole) {
  return `${(100 * part / (whole || 1)).toFixed(1)}%`;
}

class Flame {
  constructor() {
    this.area = byId('frames');
    this.nodeOf = new WeakMap();
    this.area.onclick = (event) => this.zoom(this.nodeOf.get(event.target));
    this.area.onpointermove = (event) => this.explain(event);
    this.area.onpointerleave = hideTooltip;
    byId('search').oninput = () => this.draw();
    onChange(['verdict'], () => {
      this.root = this.clicked = mergeStacks();
    });
    onChange(['site', 'verdict', 'look'], () => {
      this.bringChosenIntoView();
      this.draw();
      this.scrollToChosen();
    });
  }

  /* Not after a click in the graph itself, which must stay under the pointer. */
  scrollToChosen() {
    if (!state.site || this.area.matches(':hover')) return;
    const scroller = this.area.parentElement;
    scroller.scrollTop = (state.site.stack.length + 2) * ROW_PIXELS - scroller.clientHeight;
  }

  /* Zooms out if the site is elsewhere, and in if it is too narrow to see. */
  bringChosenIntoView() {
    const {site} = state;
    if (site && !this.clicked.sites.includes(site)) this.clicked = this.root;
    this.focus = this.clicked;
    while (site && site.bytes / this.focus.bytes * this.area.clientWidth < 4 * NARROWEST_PIXELS) {
      const next = [...this.focus.below.values()].find((node) => node.sites.includes(site));
      if (!next) break;
      this.focus = next;
    }
  }

  zoom(node) {
    if (!node) return;
    const site = siteOf(node);
    if (site && site !== state.site) choose(site);
    else if (state.site && !node.sites.includes(state.site)) choose(null);
    this.focus = this.clicked = node;
    this.draw();
    const buttons = [...this.area.children];
    buttons.find((button) => this.nodeOf.get(button) === node).focus({preventScroll: true});
  }

  explain(event) {
    const node = this.nodeOf.get(event.target);
    if (!node) {
      hideTooltip();
      return;
    }
    const share = `${formatAmount(node.bytes)}, ${percent(node.bytes, this.root.bytes)}`;
    const count = node.parent && node.sites.length > 0
      ? `, ${counted(node.sites.length, 'site')}` : '';
    showTooltip(event, [element('b', 'code', node.name), share + count]);
  }

  matches(name) {
    return this.query !== '' && name.toLowerCase().includes(this.query);
  }

  /* A stack counts once, however many of its frames match. */
  matchedBytes(node) {
    if (node.parent && this.matches(node.name)) return node.bytes;
    return [...node.below.values()].reduce((sum, child) => sum + this.matchedBytes(child), 0);
  }

  button(node, left, width) {
    const isChosen = node.sites.includes(state.site);
    const button = element('button', '', width * this.width > 24 ? node.name : '');
    button.setAttribute('aria-label', node.name);
    if (!button.textContent) button.tabIndex = -1;
    Object.assign(button.style, {
      top: `${node.depth * ROW_PIXELS}px`,
      left: `${100 * left}%`,
      width: `${100 * width}%`,
    });
    paint(button, node);
    button.classList.toggle('chosen', isChosen);
    button.classList.toggle('faded', state.site !== null && !isChosen);
    button.classList.toggle('above', node.depth < this.focus.depth);
    button.classList.toggle('match', node.parent !== null && this.matches(node.name));
    this.nodeOf.set(button, node);
    this.rows = Math.max(this.rows, node.depth + 1);
    return button;
  }

  layOut(buttons, node, left, width) {
    buttons.append(this.button(node, left, width));
    for (const child of [...node.below.values()].sort((a, b) => b.bytes - a.bytes)) {
      const share = node.bytes > 0 ? child.bytes / node.bytes : 1 / node.below.size;
      if (width * share * this.width < NARROWEST_PIXELS) break;
      this.layOut(buttons, child, left, width * share);
      left += width * share;
    }
  }

  draw() {
    this.query = byId('search').value.trim().toLowerCase();
    this.width = this.area.clientWidth;
    this.rows = 0;
    const buttons = document.createDocumentFragment();
    for (let node = this.focus.parent; node; node = node.parent) {
      buttons.prepend(this.button(node, 0, 1));
    }
    this.layOut(buttons, this.focus, 0, 1);
    this.area.replaceChildren(buttons);
    this.area.style.height = `${this.rows * ROW_PIXELS}px`;

    const matched = this.matchedBytes(this.root);
    byId('matched').textContent =
      this.query && `${formatAmount(matched)}, ${percent(matched, this.root.bytes)}`;
  }
}
