"""A plain-Python reference implementation of the blocks world, from the textbook's table."""


def parse_expression(text):
    """Return the S-expression `text` as nested lists."""
    open_lists = [[]]
    for token in text.replace("(", " ( ").replace(")", " ) ").split():
        if token == "(":
            open_lists.append([])
        else:
            item = open_lists.pop() if token == ")" else token
            open_lists[-1].append(item)
    return open_lists[0][0]


class ReferenceWorld:
    """One run. The stack is a list from the bottom up, and a value is a letter, True or False."""

    def __init__(self, word, start, max_iterations=25):
        self.goal = list(word[::-1])
        self.stack = list(start[::-1])
        self.table = set(word) - set(start)
        self.max_iterations = max_iterations
        self.moves = 0
        self.iterations = 0

    def count_correct(self):
        count = 0
        while count < len(self.stack) and self.stack[count] == self.goal[count]:
            count += 1
        return count

    def evaluate(self, tree):
        if tree == "CS":
            return self.stack[-1] if self.stack else False
        if tree == "TB":
            count = self.count_correct()
            return self.stack[count - 1] if count else False
        if tree == "NN":
            count = self.count_correct()
            return self.goal[count] if count < len(self.goal) else False
        if tree[0] == "DU":
            return self.run_loop(tree[1], tree[2])
        x = self.evaluate(tree[1])
        if tree[0] == "EQ":
            return x == self.evaluate(tree[2])
        if tree[0] == "NOT":
            return x is False
        if tree[0] == "MS" and x in self.table:
            self.table.remove(x)
            self.stack.append(x)
        elif tree[0] == "MT" and x in self.stack:
            self.table.add(self.stack.pop())
        else:
            return False
        self.moves += 1
        return True

    def run_loop(self, body, condition):
        iterations = 0
        while self.evaluate(condition) is False:
            if iterations >= self.max_iterations or self.iterations >= 4 * self.max_iterations:
                return False
            iterations += 1
            self.iterations += 1
            self.evaluate(body)
        return True


def label_blocks(word, start):
    """Return `word` and `start` as lists of distinct blocks, although letters may repeat.

    Wrong blocks, from the bottom up, are those that are needed last.
    """
    goal = list(enumerate(word[::-1]))
    stack = []
    for letter in start[::-1]:
        candidates = [block for block in goal if block[1] == letter and block not in stack]
        is_correct = [*stack, candidates[0]] == goal[: len(stack) + 1]
        stack.append(candidates[0] if is_correct else candidates[-1])
    return goal[::-1], stack[::-1]


def compute_reference_score(text, word, cases, max_iterations=25):
    """Return the number of `cases` that the program `text` solves, and its total move count."""
    tree = parse_expression(text)
    solved = 0
    moves = 0
    for case in cases:
        has_repeats = len(set(word)) < len(word)
        goal, start = label_blocks(word, case) if has_repeats else (word, case)
        run = ReferenceWorld(goal, start, max_iterations)
        run.evaluate(tree)
        solved += run.stack == run.goal
        moves += run.moves
    return solved, moves
