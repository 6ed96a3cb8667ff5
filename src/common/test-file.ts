/** Matches the path of a file that, by its name or its folder, holds tests. */
export const TEST_FILE =
  /(^|\/)(tests?|specs?|__tests__)\/|(^|[/._-])(tests?|specs?)([._-][^/]*)?\.\w+$|[a-z]Tests?\.\w+$/;
