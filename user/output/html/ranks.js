// SPDX-License-Identifier: BSD-2-Clause

// A list of ranks such as "0-63,128", which may stand for millions.
class Ranks {
  constructor(text) {
    this.ranges = (text ? text.split(",") : []).map((range) => {
      const [first, last = first] = range.split("-").map(Number);
      return [first, last];
    });
  }

  has(rank) {
    let [low, high] = [0, this.ranges.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.ranges[middle][1] < rank) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return this.ranges[low]?.[0] <= rank;
  }

  get size() {
    return this.ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  }

  *[Symbol.iterator]() {
    for (const [first, last] of this.ranges) {
      for (let rank = first; rank <= last; rank++) {
        yield rank;
      }
    }
  }
}

function shortRanks(text = "") {
  const shown = 8;
  const ranges = text.split(",", shown + 1);
  return ranges.length <= shown ? text :
    `${ranges.slice(0, shown).join(",")},… (${digits.format(new Ranks(text).size)} in all)`;
}

function namedRanks(text) {
  return `${/[,-]/.test(text) ? "ranks" : "rank"} ${shortRanks(text)}`;
}
