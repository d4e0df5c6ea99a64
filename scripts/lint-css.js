/* node scripts/lint-css.js FILE...
 * Reports bad syntax, unknown properties, values that a property does not take, and variables
 * that are never set. */
'use strict';

const fs = require('fs');
const css = require('css-tree');

function checkDeclaration(declaration, defined, complain) {
  const {property, value, loc} = declaration;
  const variables = css.findAll(value, (node) => node.type === 'Function' && node.name === 'var');
  for (const {children} of variables) {
    const {name} = children.first;
    if (!defined.has(name) && children.size === 1) complain(loc.start.line, `${name} is never set`);
  }
  if (property.startsWith('--')) return;
  // What a variable holds is not known until it is used.
  const error = variables.length > 0
    ? css.lexer.checkPropertyName(property) : css.lexer.matchProperty(property, value).error;
  if (error) complain(loc.start.line, `${property}: ${error.rawMessage || error.message}`);
}

for (const file of process.argv.slice(2)) {
  const complain = (line, message) => {
    console.error(`${file}:${line}: ${message}`);
    process.exitCode = 1;
  };
  const sheet = css.parse(fs.readFileSync(file, 'utf8'),
    {positions: true, onParseError: (error) => complain(error.line, error.message)});
  const declarations = css.findAll(sheet, (node) => node.type === 'Declaration');
  const defined = new Set(declarations.map((declaration) => declaration.property));
  for (const declaration of declarations) checkDeclaration(declaration, defined, complain);
}
