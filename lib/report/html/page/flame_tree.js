/* The flame graph as data: stacks merged by function name from the outermost caller down, and how
 * wide each frame is drawn. */
/* global counted, sum */
/* exported mergeStacks, descend, pathOf, placeFrames, stackMatches */
'use strict';

const NARROWEST_PIXELS = 3;
/* A narrow frame that the reader is looking for is widened to be read, or at least seen. */
const READABLE_PIXELS = 110;
const VISIBLE_PIXELS = 6;
const WIDENED_SHARE = 0.6; // the most that such frames take of a caller that is to scale

function framesMatch(frames, query) {
  return query !== '' && frames.some((frame) => frame.searched.includes(query));
}

function stackMatches(part, query) {
  return framesMatch(part.stack, query);
}

function noteLevel(text, frames = []) {
  return {name: `[${text}]`, frames};
}

/* Of a finding's unlisted sites only the shared frames are known, and there may be gaps between
 * those. So the sites hang from the outermost callers that the listed ones agree with. */
function levelsOfOtherSites({stack, finding, siteCount}) {
  const outer = (frames, depth) => frames[frames.length - 1 - depth] || {};
  const levels = [];
  const isAgreed = (depth) => depth < stack.length &&
    finding.sites.every((site) => outer(site.stack, depth).name === outer(stack, depth).name);
  while (isAgreed(levels.length)) {
    const frame = outer(stack, levels.length);
    levels.push({name: frame.name, frames: [frame]});
  }
  const text = `${counted(siteCount, 'more site')} of #${finding.index + 1}`;
  return [...levels, noteLevel(text, stack.slice(0, stack.length - levels.length))];
}

/* The {name, frames} of each level, outermost first. Library frames are folded into one. */
function levelsOf(part) {
  if (!part.finding) return [noteLevel(`${part.verdict}: ${counted(part.count, 'more finding')}`)];
  if (part.isRest) return levelsOfOtherSites(part);
  const levels = part.stack.map((frame) => ({name: frame.name, frames: [frame]}));
  if (part.library > 0) {
    const folded = part.stack.slice(1, 1 + part.library);
    levels.splice(1, part.library, noteLevel('library frames', folded));
  }
  return levels.length > 0 ? levels.reverse() : [noteLevel('no stack')];
}

function newNode(name, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return {name, parent, depth, bytes: 0, parts: [], below: new Map()};
}

/* A node `isMatch` if `query` finds it, and `isSought` if it leads to a match or to the choice. */
function mergeStacks(label, parts, query, isChosen) {
  const root = newNode(label, null);
  for (const part of parts) {
    const levels = levelsOf(part);
    const matches = levels.map(({frames}) => framesMatch(frames, query));
    const soughtDepth = isChosen(part) ? levels.length : matches.lastIndexOf(true) + 1;
    let node = root;
    for (let depth = 0; node; depth++) {
      node.bytes += part.bytes;
      node.parts.push(part);
      node.isMatch = node.isMatch || matches[depth - 1] === true;
      node.isSought = node.isSought || depth <= soughtDepth;
      const level = levels[depth];
      if (level && !node.below.has(level.name)) {
        node.below.set(level.name, newNode(level.name, node));
      }
      node = level && node.below.get(level.name);
    }
  }
  return root;
}

function pathOf(node) {
  return node.parent ? [...pathOf(node.parent), node.name] : [];
}

/* As far along the names as the tree goes. */
function descend(node, [name, ...rest]) {
  return node.below.has(name) ? descend(node.below.get(name), rest) : node;
}

/* The {node, width, isWidened} of each callee, the largest first. */
function divide({node, width, isWidened}) {
  const shareOf = (child) => (node.bytes > 0 ? child.bytes / node.bytes : 1 / node.below.size);
  const cells = [...node.below.values()].sort((a, b) => b.bytes - a.bytes).map(
    (child) => ({node: child, width: width * shareOf(child), isWidened: false}));
  const room = isWidened ? width : width * WIDENED_SHARE;
  const sought = cells.filter((cell) => cell.node.isSought);
  const least = Math.min(READABLE_PIXELS, Math.max(room / sought.length, VISIBLE_PIXELS), width);
  const narrow = sought.filter((cell) => cell.width < least).slice(
    0, Math.max(1, Math.floor(room / least + 1e-9)));
  const shrink = (width - narrow.length * least) / (width - sum(narrow, 'width'));
  for (const cell of cells) cell.width *= shrink;
  for (const cell of narrow) Object.assign(cell, {width: least, isWidened: true});
  return cells;
}

/* The {node, left, width, isWidened} of every frame that can be seen, callers first. */
function placeFrames(focus, wholeWidth) {
  const placed = [];
  for (let node = focus.parent; node; node = node.parent) {
    placed.unshift({node, left: 0, width: wholeWidth, isWidened: false});
  }
  const place = (cell) => {
    placed.push(cell);
    let {left} = cell;
    for (const child of divide(cell)) {
      if (child.width < NARROWEST_PIXELS) continue;
      place({...child, left, isWidened: child.isWidened || cell.isWidened});
      left += child.width;
    }
  };
  place({node: focus, left: 0, width: wholeWidth, isWidened: false});
  return placed;
}
