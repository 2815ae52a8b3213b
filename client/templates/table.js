// Names only ever become text nodes.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(text, onclick, className) {
  return Object.assign(element("button", className, text), { onclick });
}

const ROWS_AT_ONCE = 25;

// A column has a title, a value to sort by, and perhaps a way to show it. Returns a function that
// takes the rows. Only those that are shown become elements.
function sortedTable(place, columns, sortedBy) {
  let rows = [], shown = ROWS_AT_ONCE, descending = Boolean(sortedBy.isNumber);

  function sort() {
    const keyed = rows.map(row => [sortedBy.value(row), row]);
    keyed.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0) * (descending ? -1 : 1));
    rows = keyed.map(([, row]) => row);
    draw();
  }

  function head(column) {
    const choose = () => {
      descending = column === sortedBy ? !descending : Boolean(column.isNumber);
      sortedBy = column;
      sort();
    };
    const cell = element("th", column.isNumber && "number", button(column.title, choose));
    if (column === sortedBy) cell.setAttribute("aria-sort", descending ? "descending" : "ascending");
    return cell;
  }

  function draw() {
    const cell = (row, column) => element("td", column.isNumber && "number", (column.show ?? column.value)(row));
    const lines = rows.slice(0, shown).map(row => element("tr", "", ...columns.map(column => cell(row, column))));
    place.replaceChildren(element("table", "", element("tr", "", ...columns.map(head)), ...lines));
    const showMore = () => { shown = Math.min(4 * shown, shown + 2000); draw(); };
    if (rows.length > shown) place.append(button(`${(rows.length - shown).toLocaleString("en")} more`, showMore, "more"));
  }

  return given => { rows = given; shown = ROWS_AT_ONCE; sort(); };
}
