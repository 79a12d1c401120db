//! Lists that a server gives in pages.

use std::collections::HashSet;

use rmcp::ServiceError;
use rmcp::model::PaginatedRequestParams;

const MAX_PAGES: usize = 200;

/// All items. `fetch` returns a page and the next cursor. The list also ends at a cursor that has
/// come before, or a page with nothing new, since some servers ignore the cursor that they gave.
pub(super) async fn all<T: PartialEq, F>(
    fetch: impl Fn(Option<PaginatedRequestParams>) -> F,
) -> Result<Vec<T>, ServiceError>
where
    F: Future<Output = Result<(Vec<T>, Option<String>), ServiceError>>,
{
    let (mut items, mut cursors, mut cursor) = (Vec::new(), HashSet::new(), None);
    for _ in 0..MAX_PAGES {
        let (mut page, next) =
            fetch(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
        let was_empty = page.is_empty();
        page.retain(|item| !items.contains(item));
        cursor =
            next.filter(|next| (was_empty || !page.is_empty()) && cursors.insert(next.clone()));
        items.extend(page);
        if cursor.is_none() {
            break;
        }
    }
    Ok(items)
}
