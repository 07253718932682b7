//! One-against-the-rest ridge regression by conjugate gradients. The cost grows in line with the
//! number of examples, where a direct solution would grow with its cube.

use super::sparse::Sparse;

/// For rows of unit length. Accuracy changes little between 0.1 and 1.
const PENALTY: f32 = 0.5;
/// Solving stops when the error has shrunk to this share, or after so many steps.
const TOLERANCE: f32 = 1e-3;
const MAX_STEPS: usize = 60;
/// Intents solved in one pass over the rows, side by side so that the arithmetic vectorises.
const LANES: usize = 16;

type Lanes = [f32; LANES];

/// A training text.
pub struct Row<'a> {
    pub features: &'a Sparse,
    /// The intent whose target is 1. All other targets are 0.
    pub intent: Option<usize>,
    /// How much an error on this row counts.
    pub importance: f32,
}

/// A linear function for each intent.
pub struct Ridge {
    blocks: Vec<Weights>,
}

struct Weights {
    by_column: Vec<Lanes>,
    intercept: Lanes,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intercept {
    Fitted,
    Zero,
}

impl Ridge {
    pub fn fit(rows: &[Row], columns: usize, intents: usize, intercept: Intercept) -> Self {
        let problem = Problem { rows, columns, intercept };
        Self { blocks: (0..intents).step_by(LANES).map(|first| problem.solve(first)).collect() }
    }

    /// The value for each intent in turn, then some padding.
    pub fn predict_all(&self, features: &Sparse) -> impl Iterator<Item = f32> {
        self.blocks.iter().flat_map(|block| block.apply(features))
    }

    pub fn predict(&self, features: &Sparse, intent: usize) -> f32 {
        self.blocks[intent / LANES].apply(features)[intent % LANES]
    }
}

impl Weights {
    fn apply(&self, features: &Sparse) -> Lanes {
        let mut sum = self.intercept;
        for &(column, value) in &features.0 {
            add_scaled(&mut sum, &self.by_column[column], value);
        }
        sum
    }
}

struct Problem<'a> {
    rows: &'a [Row<'a>],
    columns: usize,
    intercept: Intercept,
}

impl Problem<'_> {
    /// Solves the dual form, `(X Xᵀ + penalties) shares = targets`, for a block of intents.
    fn solve(&self, first_intent: usize) -> Weights {
        let target =
            |row: &Row| each_lane(|lane| f32::from(row.intent == Some(first_intent + lane)));
        let mut errors: Vec<Lanes> = self.rows.iter().map(target).collect();
        let mut shares = vec![[0.0; LANES]; errors.len()];
        let mut direction = errors.clone();
        let mut squared_error = dot(&errors, &errors);
        let goal = squared_error.map(|initial| initial * TOLERANCE * TOLERANCE);

        for _ in 0..MAX_STEPS {
            if squared_error.iter().zip(&goal).all(|(error, goal)| error <= goal) {
                break;
            }
            let effect = self.multiply(&direction);
            let step = ratio(squared_error, dot(&direction, &effect));
            for (row, share) in shares.iter_mut().enumerate() {
                *share = each_lane(|lane| share[lane] + step[lane] * direction[row][lane]);
                errors[row] = each_lane(|lane| errors[row][lane] - step[lane] * effect[row][lane]);
            }
            let remaining = dot(&errors, &errors);
            let momentum = ratio(remaining, squared_error);
            for (direction, error) in direction.iter_mut().zip(&errors) {
                *direction = each_lane(|lane| error[lane] + momentum[lane] * direction[lane]);
            }
            squared_error = remaining;
        }
        self.weights(&shares)
    }

    fn multiply(&self, shares: &[Lanes]) -> Vec<Lanes> {
        let weights = self.weights(shares);
        let product = |(row, share): (&Row, &Lanes)| {
            let mut sum = weights.apply(row.features);
            add_scaled(&mut sum, share, PENALTY / row.importance);
            sum
        };
        self.rows.iter().zip(shares).map(product).collect()
    }

    fn weights(&self, shares: &[Lanes]) -> Weights {
        let mut weights =
            Weights { by_column: vec![[0.0; LANES]; self.columns], intercept: [0.0; LANES] };
        for (row, share) in self.rows.iter().zip(shares) {
            for &(column, value) in &row.features.0 {
                add_scaled(&mut weights.by_column[column], share, value);
            }
            if self.intercept == Intercept::Fitted {
                add_scaled(&mut weights.intercept, share, 1.0);
            }
        }
        weights
    }
}

fn each_lane(value: impl FnMut(usize) -> f32) -> Lanes {
    std::array::from_fn(value)
}

fn add_scaled(sum: &mut Lanes, values: &Lanes, factor: f32) {
    // A plain loop: with iterators, an unoptimised build trains several times more slowly.
    let mut lane = 0;
    while lane < LANES {
        sum[lane] += factor * values[lane];
        lane += 1;
    }
}

fn dot(left: &[Lanes], right: &[Lanes]) -> Lanes {
    left.iter()
        .zip(right)
        .fold([0.0; LANES], |sum, (a, b)| each_lane(|lane| sum[lane] + a[lane] * b[lane]))
}

/// Zero in a lane that is unused or already solved exactly.
fn ratio(above: Lanes, below: Lanes) -> Lanes {
    each_lane(|lane| if below[lane].is_normal() { above[lane] / below[lane] } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_closed_form() {
        let (first, second) = (Sparse(vec![(0, 1.0)]), Sparse(vec![(0, 0.6), (1, 0.8)]));
        let rows = [(&first, Some(17)), (&second, None)].map(|(features, intent)| Row {
            features,
            intent,
            importance: 1.0,
        });
        let ridge = Ridge::fit(&rows, 2, 18, Intercept::Zero);
        // The shares are [1.5, -0.6] / 1.89, the first column of the inverse of [[1.5, 0.6], [0.6, 1.5]].
        assert!((ridge.predict(&first, 17) - 1.14 / 1.89).abs() < 1e-5);
        assert!((ridge.predict(&second, 17) - 0.3 / 1.89).abs() < 1e-5);
        assert_eq!(ridge.predict(&first, 1), 0.0);
    }
}
