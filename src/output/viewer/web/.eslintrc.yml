root: true
extends: eslint:recommended
env: { browser: true, es6: true }
parserOptions: { ecmaVersion: 2019, sourceType: module }
rules:
  comma-dangle: [error, always-multiline]
  eqeqeq: error
  indent: [error, 2, { SwitchCase: 1 }]
  max-len: [error, 120]
  no-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, double]
  semi: error
  no-restricted-properties:
    - error
    - { property: innerHTML, message: Names from a trace must stay text. Use dom.js. }
    - { property: outerHTML, message: Names from a trace must stay text. Use dom.js. }
    - { property: insertAdjacentHTML, message: Names from a trace must stay text. Use dom.js. }
  no-restricted-syntax:
    - error
    - selector: >-
        ImportDefaultSpecifier, ImportNamespaceSpecifier, ExportDefaultDeclaration, ExportAllDeclaration,
        ExportSpecifier, ExportNamedDeclaration > VariableDeclaration[kind!='const']
      message: cmake/EmbedViewer.cmake understands only named imports and exported declarations.
