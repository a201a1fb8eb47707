{# The books close at midnight UTC, which is also the zone of every raw timestamp. #}
{% macro business_date(column) -%}
    cast({{ column }} as date)
{%- endmacro %}
